#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/vocabulary.hpp"

namespace collcast {

/// What a forecast rests on, from the firmest ground to the weakest.
enum class Basis : std::uint8_t {
  measured,  ///< This very call was timed.
  between,   ///< It lies between timings of its algorithm.
  beyond,    ///< Physics carries it from timings of its algorithm to another job or other hardware.
  physics,   ///< Its algorithm was never timed.
};

template <>
struct Vocabulary<Basis> {
  using enum Basis;
  static constexpr std::string_view what = "basis";
  static constexpr auto spellings = std::to_array<Spelling<Basis>>(
      {{measured, "measured"}, {between, "between"}, {beyond, "beyond"}, {physics, "physics"}});
};

/// Where the time of the critical path goes.
struct Breakdown {
  double latency_us = 0;
  double transfer_us = 0;
  double reduction_us = 0;  ///< With local copies.
  double contention_us = 0;
  double correction_us = 0;  ///< Learned from this algorithm's timings; not physics.
};

struct ForecastError;

/// The time of one call by one algorithm, and how far to trust it.
struct Forecast {
  std::string algorithm;
  std::string effective_algorithm;  ///< After fallbacks.
  double time_us = 0;
  double low_us = 0;  ///< With `high_us`, a 90% interval.
  double high_us = 0;
  Breakdown breakdown;
  Method method = Method::fast;
  bool in_library = true;
  std::string note;                  ///< Why something else runs, or how `default` was found.
  std::vector<std::string> assumed;  ///< Assumed parameters that matter here.
  Basis basis = Basis::physics;
  double doublings_beyond = 0;  ///< Of size, nodes and ranks per node, outside what was timed.
  bool timings_alone = false;   ///< No schedule is known to be what runs.
  std::shared_ptr<const ForecastError> error;  ///< For `ratio_of`.
  std::optional<Protocol> protocol;            ///< That runs, on GPUs.
};

/// One time over another. To ask whether one algorithm beats another, use this and not their two
/// intervals: what puts both forecasts off alike cancels here, so the answer is much surer.
struct Ratio {
  double value = 1;
  double deviation = 0;  ///< Of its logarithm.

  /// The ends of its 90% interval.
  [[nodiscard]] double low() const;
  [[nodiscard]] double high() const;
};

/// Of two forecasts on one machine.
Ratio ratio_of(const Forecast& numerator, const Forecast& denominator);

/// Of forecasts on two machines, or on one machine before and after a change.
Ratio ratio_across_machines(const Forecast& numerator, const Forecast& denominator);

}  // namespace collcast
