#include "advice/tuning/samples.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/statistics.hpp"

namespace collcast {
namespace {

/// A few launches can agree by chance more closely than launches ever do.
constexpr double least_launch_deviation = 0.005;

double variance_of_mean(const std::vector<double>& values) {
  const double mean = mean_of(values);
  const auto count = static_cast<double>(values.size());
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::max(squares / (count - 1), least_launch_deviation * least_launch_deviation) / count;
}

}  // namespace

double student_limit(double risk, double freedom) {
  // With t = √ν cot θ, the density of θ is proportional to sin^(ν-1) θ, and the tail is near 0.
  constexpr int steps = 2000;
  constexpr double step = std::numbers::pi / 2 / steps;
  const double whole =
      std::sqrt(std::numbers::pi) * std::tgamma(freedom / 2) / std::tgamma((freedom + 1) / 2);
  double left = risk * whole;
  for (int index = 0; index < steps; ++index) {
    const double slice = std::pow(std::sin((index + 0.5) * step), freedom - 1) * step;
    if (slice >= left) return std::sqrt(freedom) / std::tan((index + left / slice) * step);
    left -= slice;
  }
  return 0;
}

std::optional<MeasuredGain> LaunchSamples::gain(double risk) const {
  if (untouched.size() < 2 || tuned.size() < 2) return std::nullopt;
  const double before = variance_of_mean(untouched);
  const double after = variance_of_mean(tuned);
  const double freedom = (before + after) * (before + after) /
                         (before * before / static_cast<double>(untouched.size() - 1) +
                          after * after / static_cast<double>(tuned.size() - 1));
  const double ratio = std::exp(mean_of(untouched) - mean_of(tuned));
  // Two launches a side can give limits that no number holds.
  constexpr double widest = 20;
  const double factor =
      std::exp(std::min(widest, student_limit(risk, freedom) * std::sqrt(before + after)));
  return MeasuredGain{ratio, ratio / factor, ratio * factor};
}

}  // namespace collcast
