#pragma once

#include "cli/commands/command.hpp"

// The part of `predict` for collectives whose sizes come from `--counts`.
namespace collcast::cli {

bool asks_for_uneven(const Field& options);
/// `flags` are those that `--against` may change.
Reply predict_uneven(const Field& options, const Flags& flags, Context& context);

}  // namespace collcast::cli
