#pragma once

#include <string>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// The schedule's messages in GOAL, the language that LogGOPSim runs. Local work is left out, as in
/// its own generator. Comments say which data each message holds.
std::string to_goal(const Schedule& schedule);

}  // namespace collcast
