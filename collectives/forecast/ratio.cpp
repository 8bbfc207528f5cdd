#include "collectives/forecast/ratio.hpp"

#include <cmath>

#include "collectives/forecast/forecast_error.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// The physics gets the effect of a change to a machine within about this share of that effect.
constexpr double doubt_in_a_change = 0.2;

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

}  // namespace

double Ratio::low() const { return value * std::exp(-z_90 * deviation); }
double Ratio::high() const { return value * std::exp(z_90 * deviation); }

Ratio ratio_of(const Forecast& numerator, const Forecast& denominator) {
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

Ratio ratio_across_machines(const Forecast& numerator, const Forecast& denominator) {
  Ratio ratio = ratio_of(numerator, denominator);
  // Two timings are a fact, whatever the physics makes of their difference.
  const bool is_timed = numerator.basis <= Basis::between && denominator.basis <= Basis::between &&
                        numerator.error && denominator.error &&
                        numerator.error->anchors != denominator.error->anchors;
  if (!is_timed)
    ratio.deviation = std::hypot(ratio.deviation, doubt_in_a_change * std::log(ratio.value));
  return ratio;
}

}  // namespace collcast
