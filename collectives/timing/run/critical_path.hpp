#pragma once

#include <array>

#include "models/trace_event.hpp"

namespace collcast {

/// What the chain of events that led to a moment was made of. Each clock and message carries its
/// own, so nothing of a run's history need be kept.
struct CriticalPath {
  enum Part : std::uint8_t { computing, unpriced, latency, bandwidth, library, waiting };
  static constexpr std::size_t parts = waiting + 1;

  double end_us = 0;
  std::array<double, parts> part_us{};
  std::array<double, static_cast<std::size_t>(TracedCall::send) + 1>
      call_us{};  ///< Of the last four parts.

  /// The latest stretch of computing on it that was long enough to make anyone late.
  struct Stretch {
    Rank actor = -1;
    double length_us = 0;
    double end_us = 0;
  } late;

  /// Puts the time from its end up to `time_us` down to one part of one call.
  void extend_to(double time_us, Part part, TracedCall call) {
    if (time_us <= end_us) return;
    part_us[part] += time_us - end_us;
    if (part > unpriced) call_us[static_cast<std::size_t>(call)] += time_us - end_us;
    end_us = time_us;
  }

  void compute(Rank actor, double length_us) {
    extend_to(end_us + length_us, computing, {});
    // A few instructions between two calls do not take over the blame for a long delay.
    constexpr double least_share = 0.1;
    if (length_us >= least_share * late.length_us || end_us - late.end_us > late.length_us)
      late = {actor, length_us, end_us};
  }
};

}  // namespace collcast
