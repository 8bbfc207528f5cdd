#include "collectives/forecast/own_curve.hpp"

#include <algorithm>
#include <cmath>

namespace collcast {
namespace {

/// Protocols and pipelines fade into each other, so a real curve lacks about this share of the bend
/// that α + nβ has.
constexpr double knee_rounding = 0.25;

/// Two timings do not show the curve between them. It may bend like α + nβ or run straight on
/// logarithmic axes, and whatever they differ by beyond such growth is a cliff at an unknown size.
CurveReading read_between(const Anchor& below, const Anchor& above, Bytes bytes,
                          std::string_view runs) {
  const auto low = static_cast<double>(below.bytes) + 1;
  const auto high = static_cast<double>(above.bytes) + 1;
  const auto size = static_cast<double>(bytes) + 1;
  const double span = std::log(high / low);
  const double share = std::log(size / low) / span;
  const double growth = std::log(above.time_us / below.time_us);
  const double smooth_growth = std::clamp(growth, 0.0, span);
  const double bent = std::log1p(std::expm1(smooth_growth) * (size - low) / (high - low));
  const double straight = share * smooth_growth;
  CurveReading reading{.shape_deviation =
                           std::hypot((straight - bent) / 2,
                                      (growth - smooth_growth) * std::sqrt(share * (1 - share)))};
  if (growth == smooth_growth && below.runs == above.runs)
    reading.drawn_us = below.time_us * std::exp(std::lerp(bent, straight, knee_rounding));
  if (below.runs == runs) reading.least_us = std::min(below.time_us, above.time_us);
  if (above.runs == runs) reading.most_us = std::max(below.time_us, above.time_us);
  return reading;
}

}  // namespace

std::ptrdiff_t place_in(const AnchoredCurve& curve, Bytes bytes) {
  return std::ranges::lower_bound(curve.timings, bytes, {}, &Anchor::bytes) - curve.timings.begin();
}

CurveReading read_curve(const AnchoredCurve& curve, Bytes bytes, std::string_view runs) {
  const auto above = curve.timings.begin() + place_in(curve, bytes);
  if (above == curve.timings.end()) {
    const Anchor& last = curve.timings.back();
    return last.runs == runs ? CurveReading{.least_us = last.time_us} : CurveReading{};
  }
  if (above->bytes == bytes) return {.is_timed = true};
  if (above != curve.timings.begin()) return read_between(*(above - 1), *above, bytes, runs);
  return above->runs == runs ? CurveReading{.most_us = above->time_us} : CurveReading{};
}

}  // namespace collcast
