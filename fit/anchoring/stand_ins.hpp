#pragma once

#include "fit/timings/observation.hpp"
#include "models/anchors.hpp"

namespace collcast {

/// For timings of one choice whose schedule is not known: by size, the schedule that grows with the
/// ranks most as they do. There is always at least one.
std::vector<StandIn> find_stand_ins(const Machine& machine,
                                    const std::vector<const Observation*>& timings);

}  // namespace collcast
