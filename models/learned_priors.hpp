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
    {"line_beyond_jobs", 0.44},
    {"residual_trend", 0.18},
    {"fuller_nodes", 0.11},
    {"roughness", 0.28},
    {"line_between_jobs", 0.87},
    {"quicker_job", 0.45},
    {"line_between_sizes", 0.91},
});

/// The same for the logarithm of the factor to each end of its interval.
struct Doubt {
  std::string_view name;
  double below;
  double above;
};
inline constexpr auto doubts = std::to_array<Doubt>({
    {"other_job", 0.00, 0.07},
    {"by_the_model", 0.28, 0.15},
    {"doublings", 0.08, 0.18},
    {"fuller_nodes", 0.08, 0.00},
    {"backtest", 0.43, 0.67},
    {"line", 1.07, 0.00},
    {"correction", 0.25, 0.03},
    {"between_jobs", 0.00, 1.38},
    {"between_sizes", 0.99, 0.00},
    {"lone_job", 0.00, 0.34},
    {"size_gap", 0.09, 0.11},
    {"few_cores", 0.00, 0.82},
});

}  // namespace collcast::learned
