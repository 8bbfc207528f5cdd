#pragma once

#include <string>

#include "models/evidence.hpp"
#include "models/physics.hpp"

namespace collcast {

/// The physics of a cluster as it is now, with the evidence of what was timed on it.
///
/// Any member of the physics may be changed, by hand or by a `Change`. Forecasts then keep what the
/// timings taught, and move by as much as the physics does:
///
///   time = forecast on the machine as timed × physics(now) ÷ physics(as timed)
struct Machine : Physics {
  std::string name;
  std::string description;
  std::string library;  ///< The MPI library that was measured.
  Evidence evidence;
};

}  // namespace collcast
