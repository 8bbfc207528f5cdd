#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "models/machine.hpp"

namespace collcast {

/// One way in which a fit may adjust a GPU's costs: by a positive factor, whose logarithm has a
/// normal prior.
struct GpuAdjustment {
  std::string parameter;  ///< As `Provenances` name it.
  double deviation = 0;
  std::function<void(Machine&, double factor)> apply;
};

/// Among the parameters in use, stands for the costs of a GPU's kernels.
inline Parameter gpu_kernels(bool between_nodes) {
  return {Parameter::Kind::compute, between_nodes ? inter_node : intra_socket};
}

/// Each cost has an adjustment for all kernels, and narrower ones for a protocol and for one
/// kernel. So kernels that were not timed follow those that were.
std::vector<GpuAdjustment> gpu_adjustments(const Machine& machine,
                                           const std::set<Parameter>& in_use);

}  // namespace collcast
