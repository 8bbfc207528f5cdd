#pragma once

#include <string>

#include "models/machine.hpp"

namespace collcast::cli {

/// Each level's three models side by side, with units, and the costs of a node.
std::string describe_machine(const Machine& machine);

}  // namespace collcast::cli
