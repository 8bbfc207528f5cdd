#pragma once

#include <string_view>

#include "collectives/schedule/schedule.hpp"

// The pieces of a default that splits a call by node.
namespace collcast {

/// `algorithm` on the first `count` elements, within every node, with the rank at position `root`
/// as its root.
Schedule within_nodes(const Problem& problem, Collective collective, std::string_view algorithm,
                      Elements count, Rank root = 0);

/// `inner`, whose ranks are the nodes, run by the rank at position `core` of each.
Schedule between_nodes(const Problem& problem, const Schedule& inner, Rank core = 0);

/// Appends `part(length)` for each segment of `range`: first the full ones, then what is left.
/// The full ones share their phases, so a long vector costs no more phases than a short one.
void append_in_segments(Schedule& schedule, const Range& range, Elements segment,
                        const std::function<Schedule(Elements length)>& part);

}  // namespace collcast
