#pragma once

#include "models/anchors.hpp"
#include "models/call.hpp"
#include "models/physics.hpp"

// The physical floor: times that no correction may undercut.
namespace collcast {

/// The time of a call that no algorithm beats: one message across the job, or the bytes that must
/// cross one node's links. `may_offload` allows for switches that reduce.
double floor_of_any_algorithm_us(const Physics& physics, Model model, const Call& call,
                                 bool may_offload);

/// 1, unless the timings of a choice clearly undercut that floor: then the least share of it that
/// they took. `mean_share` is the choice's mean time over its slowest rank's.
double share_of_floor_shown(const Physics& as_timed, const AnchoredCollective& anchors,
                            const AnchoredChoice& timed, bool may_offload, double mean_share);

/// The machine with nothing but its latencies and the best rate of each link between nodes. A
/// schedule's time on it is that schedule's floor: its longest chain, and its busiest link.
Physics bare_links(const Physics& physics, Model model);

}  // namespace collcast
