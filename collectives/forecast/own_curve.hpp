#pragma once

#include <limits>
#include <optional>
#include <string_view>

#include "models/anchors.hpp"

// What the timings of one algorithm in one job say of it at another size, with no physics.
namespace collcast {

struct CurveReading {
  bool is_timed = false;  ///< At this very size.
  /// Between two sizes: the doubt about the curve's shape, and, if nothing happens between them,
  /// the time on a curve drawn through the two.
  double shape_deviation = 0;
  std::optional<double> drawn_us;
  /// A longer message of the same schedule is no quicker, so the timings on each side are limits.
  double least_us = 0;
  double most_us = std::numeric_limits<double>::infinity();
  /// The nearest timing of the same schedule, and how strongly it draws the forecast, from 0 to 1.
  double near_log_ratio = 0;
  double near_weight = 0;
};

/// The first timing that is not smaller than `bytes`.
std::ptrdiff_t place_in(const AnchoredCurve& curve, Bytes bytes);

/// For a call of `bytes` in which the schedule `runs`.
CurveReading read_curve(const AnchoredCurve& curve, Bytes bytes, std::string_view runs);

}  // namespace collcast
