#pragma once

#include "collectives/schedule/schedule.hpp"

// One channel of each algorithm that only GPU libraries have. A node's first GPU is the channel's
// way out of it, and `problem.segment_bytes` is what the channels pass on at once.
namespace collcast::algorithms {

/// All at once, like `alltoall_linear`, but in an order that pairs the GPUs off node by node, so
/// that no two send to the same one together.
Schedule gpu_alltoall(const Problem& problem);
/// A chain in each node, under a binary tree of the nodes.
Schedule gpu_tree(const Problem& problem);
/// NVSwitch reduces and multicasts in each node, and the network's switches between them.
Schedule gpu_nvls(const Problem& problem);
/// NVSwitch in each node, under a binary tree of the nodes.
Schedule gpu_nvls_tree(const Problem& problem);
/// A chain in each node, under the network's switches.
Schedule gpu_collnet_chain(const Problem& problem);
/// Each GPU sends straight to the one that feeds the network's switches.
Schedule gpu_collnet_direct(const Problem& problem);

}  // namespace collcast::algorithms
