#include "collectives/forecast/own_curve.hpp"

#include <algorithm>
#include <cmath>

namespace collcast {
namespace {

double doublings_apart(Bytes one, Bytes other) {
  return std::abs(std::log2(static_cast<double>(one + 1) / static_cast<double>(other + 1)));
}

/// Two timings do not show the curve between them. It may bend like α + nβ or run straight on
/// logarithmic axes, and whatever they differ by beyond such growth is a cliff at an unknown size.
CurveReading read_between(const Anchor& below, const Anchor& above, Bytes bytes) {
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
    reading.drawn_us = below.time_us * std::exp(std::lerp(bent, straight, prior::knee_rounding));
  return reading;
}

}  // namespace

std::ptrdiff_t place_in(const AnchoredCurve& curve, Bytes bytes) {
  return std::ranges::lower_bound(curve.timings, bytes, {}, &Anchor::bytes) - curve.timings.begin();
}

CurveReading read_curve(const AnchoredCurve& curve, Bytes bytes, std::string_view runs) {
  const auto place = static_cast<std::size_t>(place_in(curve, bytes));
  const Anchor* const below = place > 0 ? &curve.timings[place - 1] : nullptr;
  const Anchor* const above = place < curve.timings.size() ? &curve.timings[place] : nullptr;
  if (above != nullptr && above->bytes == bytes) return {.is_timed = true};
  CurveReading reading;
  double reach = prior::reach_of_a_timing;
  if (below != nullptr && above != nullptr) {
    reading = read_between(*below, *above, bytes);
    reach = std::min(reach, doublings_apart(below->bytes, above->bytes) / 2);
  }
  for (const Anchor* const side : {below, above}) {
    if (side == nullptr || side->runs != runs) continue;
    const Anchor* const opposite = side == below ? above : below;
    const double opposite_us = (opposite == nullptr ? side : opposite)->time_us;
    if (side == below) reading.least_us = std::min(side->time_us, opposite_us);
    if (side == above) reading.most_us = std::max(side->time_us, opposite_us);
    if (const double weight = 1 - doublings_apart(side->bytes, bytes) / reach; weight > 0) {
      reading.near_log_ratio = side->log_ratio;
      reading.near_weight = weight;
    }
  }
  return reading;
}

}  // namespace collcast
