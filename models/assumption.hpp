#pragma once

#include "models/physics.hpp"

namespace collcast {

/// For a user: the parameter's name, what it stands for, and where its value came from.
std::string describe_assumption(const std::string& parameter, const Provenance& provenance);

}  // namespace collcast
