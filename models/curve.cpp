#include "models/curve.hpp"

namespace collcast {

Curve Curve::over_other_link(double latency_factor, double per_byte_factor) const {
  if (empty()) return {};
  // The longest messages show the wire's rate. A steeper slope below them is the hosts' work.
  const double wire_per_byte_us = std::max(0.0, segments.back().per_byte_us);
  const double empty_us = std::max(0.0, segments.front().fixed_us);
  Curve result;
  Segment wire;
  double latency_us = empty_us;
  for (const Segment& segment : segments) {
    const bool is_first = result.empty();
    const Bytes start = is_first ? 0 : segment.from_bytes;
    const double start_us = segment.at(start);
    const double jump_us = is_first ? 0 : std::max(0.0, start_us - (&segment - 1)->at(start));
    const double wire_us =
        std::min({wire.at(start) + jump_us, static_cast<double>(start) * wire_per_byte_us,
                  start_us - std::clamp(start_us, 0.0, empty_us)});
    // The part of a jump that the wire does not explain is a handshake.
    const double handshake_us = jump_us - std::max(0.0, wire_us - wire.at(start));
    latency_us = std::min(latency_us + handshake_us, start_us - wire_us);
    wire.per_byte_us = std::clamp(segment.per_byte_us, 0.0, wire_per_byte_us);
    wire.fixed_us = wire_us - static_cast<double>(start) * wire.per_byte_us;
    result.segments.push_back(
        {segment.from_bytes,
         segment.fixed_us + (latency_factor - 1) * latency_us +
             (per_byte_factor - 1) * wire.fixed_us,
         segment.per_byte_us - wire.per_byte_us + per_byte_factor * wire.per_byte_us});
  }
  return result;
}

Curve Curve::scaled(double fixed_factor, double per_byte_factor) const {
  Curve result = *this;
  for (Segment& segment : result.segments) {
    segment.fixed_us *= segment.fixed_us > 0 ? fixed_factor : per_byte_factor;
    segment.per_byte_us *= per_byte_factor;
  }
  return result;
}

}  // namespace collcast
