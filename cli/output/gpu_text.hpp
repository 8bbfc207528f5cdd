#pragma once

#include <string>

#include "models/machine.hpp"

namespace collcast::cli {

/// The node and the kernels of a machine that has GPUs.
std::string describe_gpus(const Machine& machine);

}  // namespace collcast::cli
