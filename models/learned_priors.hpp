#pragma once

#include <array>
#include <string_view>

// How much each sign of `collectives/forecast/signs.hpp` counts. tests/bench/learn_priors.py writes
// these numbers, from the public timings of 15 clusters together.
namespace collcast::learned {

/// A forecast's logarithm moves by the sum of the signs, each times its weight.
struct Leaning {
  std::string_view name;
  double weight;
};
inline constexpr auto leanings = std::to_array<Leaning>({
    {"line_beyond_jobs", 0.43},
    {"residual_trend", 0.16},
    {"fuller_nodes", 0.08},
    {"roughness", 0.21},
    {"line_between_jobs", 0.98},
    {"quicker_job", 0.43},
    {"line_between_sizes", 0.88},
});

/// The same for the logarithm of the factor to each end of its interval.
struct Doubt {
  std::string_view name;
  double below;
  double above;
};
inline constexpr auto doubts = std::to_array<Doubt>({
    {"other_job", 0.01, 0.05},
    {"by_the_model", 0.22, 0.43},
    {"doublings", 0.12, 0.19},
    {"fuller_nodes", 0.02, 0.10},
    {"backtest", 0.48, 0.14},
    {"line", 0.73, 0.00},
    {"correction", 0.51, 0.00},
    {"between_jobs", 0.00, 1.27},
    {"between_sizes", 1.40, 0.00},
    {"lone_job", 0.00, 0.23},
});

}  // namespace collcast::learned
