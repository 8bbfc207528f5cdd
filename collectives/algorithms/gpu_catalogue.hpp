#pragma once

#include "collectives/algorithms/catalogue.hpp"

// When a call runs on a GPU library's own algorithms, in place of the catalogue's.
namespace collcast {

struct Physics;

/// Null unless the machine has GPUs, and the problem's library has its collective for them.
std::shared_ptr<const GpuNode> gpus_for(const Physics& physics, const Problem& problem);

/// For a question that names no machine: a GPU library's call runs on GPUs that allow everything.
Problem on_any_gpus(Problem problem);

/// The list in which the algorithms for this call are found, among those of other collectives.
const std::vector<Algorithm>& algorithms_for(const Problem& problem);

/// What a reader of this call's forecast may overlook; nothing for a call on hosts.
std::vector<std::string> gpu_caveats(const Problem& problem);

}  // namespace collcast
