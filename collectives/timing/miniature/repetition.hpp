#pragma once

#include "collectives/timing/miniature/script_writer.hpp"

namespace collcast {

/// How a phase is shortened in time.
struct Repetition {
  Abridgement cut;
  /// A second run skips this many more steps or segments, to show what each costs. 0: none is
  /// needed.
  std::int64_t stretch = 0;
  double kept = 1;  ///< The share of its messages that remains.
};

/// `room` is how many messages each rank may send in the phase; the cut keeps more if it must.
Repetition shorten(const Phase& phase, const Tiling& tiling, double room);

}  // namespace collcast
