#pragma once

#include "advice/applications/replay/expansion.hpp"

// A replay, for other tools.
namespace collcast {

/// Each rank's computing and calls, in the JSON that Perfetto and chrome://tracing open.
std::string replay_timeline(const TraceIndex& index, const ReplayConditions& conditions);

/// For LogGOPSim, with collectives as their messages and times in nanoseconds.
std::string trace_to_goal(const TraceIndex& index, const ReplayConditions& conditions);

}  // namespace collcast
