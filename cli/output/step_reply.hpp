#pragma once

#include "advice/applications/whatif.hpp"
#include "cli/commands/command.hpp"

namespace collcast::cli {

/// The answer for a trace of a training job.
Reply step_reply(const WhatIf& result);

}  // namespace collcast::cli
