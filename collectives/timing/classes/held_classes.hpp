#pragma once

#include "collectives/timing/timing.hpp"

namespace collcast {

/// The receiver rule for a schedule of steps. Ranks share their events until one of them gets a
/// message that the others do not get at that moment. Nothing if it does not apply, or costs more
/// than `effort` allows.
std::optional<Timing> simulate_held_classes(const Machine& machine, Model model,
                                            const Schedule& schedule, const Effort& effort);

}  // namespace collcast
