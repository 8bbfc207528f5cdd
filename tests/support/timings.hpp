#pragma once

#include <functional>

#include "data/presets.hpp"
#include "fit/fit.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {

inline FitResult fit_rows(const std::vector<Measurement>& rows,
                          std::optional<int> segments = std::nullopt) {
  return fit_machine({.measurements = rows},
                     {.base = preset_machine(default_base), .segments = segments});
}

inline bool mentions(const std::vector<std::string>& notes, const std::string& text) {
  return join(notes, "\n").find(text) != std::string::npos;
}

/// The closed forms, with α = 6 µs, β = 0.4 ns and γ = 0.15 ns for each byte.
inline double textbook_allreduce_us(const std::string& algorithm, Rank ranks, Bytes bytes) {
  const auto n = static_cast<double>(bytes);
  const double levels = std::log2(ranks);
  const double moved_us = (2 * 4e-4 + 1.5e-4) * n * (ranks - 1) / ranks;
  if (algorithm == "recursive_doubling") return levels * (6 + n * 5.5e-4);
  return 2 * (algorithm == "ring" ? ranks - 1 : levels) * 6 + moved_us;
}

/// A campaign of Allreduce timings on a machine whose truth is known.
struct Campaign {
  std::vector<Rank> ranks;
  std::vector<std::string> algorithms = {"recursive_doubling", "rabenseifner", "ring"};
  Bytes smallest_bytes = 16 * kibibyte;
  Bytes largest_bytes = 64 * mebibyte;
  Bytes size_step = 2;
  double noise = 0.03;
  std::string library = "Open MPI 4.1.4";
  std::function<double(const std::string&, Rank, Bytes)> truth_us = textbook_allreduce_us;

  [[nodiscard]] std::vector<Measurement> rows(Dice& dice) const {
    std::vector<Measurement> all;
    for (const Rank count : ranks) {
      for (Bytes bytes = smallest_bytes; bytes <= largest_bytes; bytes *= size_step) {
        for (const std::string& algorithm : algorithms) {
          all.push_back(
              {.kind = Collective::allreduce,
               .bytes = bytes,
               .time_us = truth_us(algorithm, count, bytes) * std::exp(dice.normal(noise)),
               .ranks = count,
               .ranks_per_node = 1,
               .algorithm = algorithm,
               .library = library});
        }
      }
    }
    return all;
  }
};

}  // namespace collcast::testing
