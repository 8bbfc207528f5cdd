#pragma once

#include "advice/applications/replay/replay.hpp"
#include "cli/commands/command.hpp"

// What `whatif` answers, for a profile and for a trace.
namespace collcast::cli {

Reply profile_reply(const WhatIf& result);
/// For one result at each of `nodes`. Beside the table, the JSON has the last result.
Reply scaling_reply(const std::vector<Rank>& nodes, const std::vector<WhatIf>& results);
Reply trace_reply(const Replay& result);

/// Empty if there is no other side.
std::string describe_against(const std::optional<RunRatio>& ratio);

}  // namespace collcast::cli
