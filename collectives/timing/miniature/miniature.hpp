#pragma once

#include <optional>

#include "collectives/timing/timing.hpp"

namespace collcast {

/// Runs the reference simulator on about `messages` of a schedule's messages: those of a sample of
/// its nodes, in fewer of its steps and segments. Nothing if the schedule cannot be abridged.
/// See docs/models.md.
std::optional<Timing> simulate_in_miniature(const Physics& physics, Model model,
                                            const Schedule& schedule, double messages);

}  // namespace collcast
