#pragma once

#include <algorithm>
#include <vector>

#include "models/units.hpp"

namespace collcast {

/// `fixed_us + n * per_byte_us`, from `from_bytes` up to the next segment.
struct Segment {
  Bytes from_bytes = 0;
  double fixed_us =
      0;  ///< May be negative: a line that starts at a large size need not be physical at 0.
  double per_byte_us = 0;

  bool operator==(const Segment&) const = default;
  [[nodiscard]] double at(Bytes bytes) const {
    return fixed_us + static_cast<double>(bytes) * per_byte_us;
  }
};

/// The last of the ascending `segments` that starts at or below `bytes`.
template <typename Piece>
const Piece& segment_for(const std::vector<Piece>& segments, Bytes bytes) {
  const auto after = std::ranges::upper_bound(segments, bytes, {}, &Piece::from_bytes);
  return after == segments.begin() ? segments.front() : *(after - 1);
}

/// A time that is piecewise linear in size. It may jump either way where a protocol switches.
struct Curve {
  std::vector<Segment> segments;  ///< Ascending. None means no cost.

  bool operator==(const Curve&) const = default;
  static Curve line(double fixed_us, double per_byte_us) { return {{{0, fixed_us, per_byte_us}}}; }

  /// Joins points of ascending size, and stays level on either side of them.
  static Curve through(const std::vector<std::pair<Bytes, double>>& points) {
    Curve curve;
    if (!points.empty() && points[0].first > 0) curve.segments.push_back({0, points[0].second, 0});
    for (std::size_t index = 0; index < points.size(); ++index) {
      const auto [bytes, time_us] = points[index];
      const double slope = index + 1 == points.size()
                               ? 0
                               : (points[index + 1].second - time_us) /
                                     static_cast<double>(points[index + 1].first - bytes);
      curve.segments.push_back({bytes, time_us - slope * static_cast<double>(bytes), slope});
    }
    return curve;
  }

  /// With the latency in it multiplied by one factor, and the time on the wire by another. What is
  /// neither, such as the copying of a short message, stays. No new jump appears.
  [[nodiscard]] Curve over_other_link(double latency_factor, double per_byte_factor) const;
  /// With every intercept and every slope multiplied. A negative intercept only offsets a steeper
  /// slope, so it follows the slopes.
  [[nodiscard]] Curve scaled(double fixed_factor, double per_byte_factor) const;

  [[nodiscard]] bool empty() const { return segments.empty(); }
  [[nodiscard]] double at(Bytes bytes) const {
    return empty() ? 0 : std::max(0.0, segment_for(segments, bytes).at(bytes));
  }
};

}  // namespace collcast
