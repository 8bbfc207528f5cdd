#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace collcast {

/// Interpolates between order statistics. NaN if there are no values.
inline double quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return std::nan("");
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - std::floor(position));
}

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

/// Interquartile range over the median.
inline double relative_spread(const std::vector<double>& values) {
  return (quantile(values, 0.75) - quantile(values, 0.25)) / std::max(median(values), 1e-9);
}

inline double mean_of(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value;
  return values.empty() ? std::nan("") : sum / static_cast<double>(values.size());
}

inline double relative_error(double forecast, double measured) {
  return std::abs(forecast - measured) / measured;
}

/// 90% of a normal distribution lies within this many standard deviations.
constexpr double z_90 = 1.645;

}  // namespace collcast
