#pragma once

#include "collectives/schedule/schedule.hpp"
#include "models/gpu.hpp"

// What NCCL and RCCL can run for a call, and how they divide it among their channels.
namespace collcast::nccl {

/// The problem's own, or a usual one if it has none.
const GpuNode& node_of(const Problem& problem);

/// A call's size as NCCL and nccl-tests count it: all the ranks' blocks together.
inline Bytes whole_bytes(const Problem& problem) {
  return problem.buffer_count() * width_of(problem.datatype);
}

bool serves(Pattern pattern, Collective collective);

/// Whether it leaves the reduction between nodes to the network, for which NCCL must be told.
bool uses_collnet(Pattern pattern, const Layout& layout);

/// The first release that has it, as in `Library`.
int first_version(Pattern pattern);

/// Why NCCL would refuse it for this call; nothing if it would run it.
std::optional<std::string> obstacle_to(const KernelKind& kernel, const Problem& problem);

/// How many a long call runs.
int most_channels(const Problem& problem);

/// One channel's schedule, which says how many more there are.
Schedule kernel_schedule(const KernelKind& kernel, Problem problem);

}  // namespace collcast::nccl
