#pragma once

#include "cli/commands/command.hpp"

// The other side of a comparison.
namespace collcast::cli {

Flag against_flag();

/// The whole of the other side's options, or nothing without `against`. That may change any of the
/// command's `flags`. A machine that it names comes without this side's changes of structure.
std::optional<nlohmann::json> read_against(const Field& options, const Flags& flags);

/// How the user named one side, for a heading.
std::string side_name(const Field& side);

}  // namespace collcast::cli
