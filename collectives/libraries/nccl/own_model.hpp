#pragma once

#include "collectives/libraries/nccl/kernels.hpp"

// The cost model by which NCCL chooses. It decides what runs; our own prices that.
namespace collcast::nccl {

/// What NCCL expects a kernel that it allows to take.
double expected_us(const KernelKind& kernel, const Problem& problem);

/// The kernel that NCCL expects to be fastest, under the problem's protocol if it has one. With no
/// pattern given it leaves the network's switches alone, as it does unless it is told of them.
/// Nothing if it allows none.
std::optional<KernelKind> own_choice(const Problem& problem, std::optional<Pattern> pattern = {});

/// The sizes, of one rank's vector or block, at which that choice changes.
std::vector<Bytes> own_switch_points(Problem problem, std::optional<Pattern> pattern = {});

}  // namespace collcast::nccl
