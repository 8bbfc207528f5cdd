#include <cmath>

#include "collectives/forecast/interval.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

double shared_variance(const ForecastError& one, const ForecastError& other) {
  double sum = 0;
  for (const ErrorSource& source : one.sources) {
    for (const ErrorSource& twin : other.sources)
      sum += source.key == twin.key ? source.deviation * twin.deviation : 0;
  }
  if (!one.anchoring || !other.anchoring || one.anchoring->anchors != other.anchoring->anchors)
    return sum;
  return sum + (&one == &other ? one.anchoring->variance
                               : error_covariance(*one.anchoring, *other.anchoring));
}

/// Without the doubt about what a change of hardware does.
Ratio ratio_as_timed(const Forecast& numerator, const Forecast& denominator) {
  if (numerator.time_us <= 0 || denominator.time_us <= 0) return {};
  Ratio ratio{numerator.time_us / denominator.time_us};
  if (!numerator.error || !denominator.error) return ratio;
  const ForecastError& above = *numerator.error;
  const ForecastError& below = *denominator.error;
  ratio.deviation =
      std::sqrt(std::max(0.0, shared_variance(above, above) + shared_variance(below, below) -
                                  2 * shared_variance(above, below)));
  return ratio;
}

Ratio with_doubt_in(double log_change, const Ratio& ratio) {
  return {ratio.value, std::hypot(ratio.deviation, prior::doubt_in_a_change * log_change)};
}

}  // namespace

double Ratio::low() const { return value * std::exp(-z_90 * deviation); }
double Ratio::high() const { return value * std::exp(z_90 * deviation); }

Ratio ratio_of(const Forecast& numerator, const Forecast& denominator) {
  const auto log_change = [](const Forecast& each) {
    return each.error ? each.error->log_change : 0;
  };
  return with_doubt_in(log_change(numerator) - log_change(denominator),
                       ratio_as_timed(numerator, denominator));
}

Ratio ratio_across_machines(const Forecast& numerator, const Forecast& denominator) {
  const Ratio ratio = ratio_as_timed(numerator, denominator);
  // Two timings are a fact, whatever the physics makes of their difference.
  const bool is_timed = numerator.basis <= Basis::between && denominator.basis <= Basis::between &&
                        numerator.error && denominator.error &&
                        numerator.error->anchors != denominator.error->anchors;
  return is_timed ? ratio : with_doubt_in(std::log(ratio.value), ratio);
}

}  // namespace collcast
