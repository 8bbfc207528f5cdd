#pragma once

#include <string>
#include <vector>

#include "models/machine.hpp"

// A machine in the terms of other simulators.
namespace collcast {

struct SimulatorFile {
  std::string text;
  std::vector<std::string> lost;  ///< What the machine has and the file does not.
};

/// A SimGrid platform of `nodes` hosts, node0 and up, whose messages cost what they do at `level`.
SimulatorFile to_simgrid(const Machine& machine, std::size_t level, Rank nodes);

/// LogGOPSim's options for the messages at `level`.
SimulatorFile to_loggopsim(const Machine& machine, std::size_t level);

}  // namespace collcast
