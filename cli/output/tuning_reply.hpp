#pragma once

#include "advice/tuning/tune.hpp"
#include "models/files/json.hpp"

namespace collcast::cli {

/// What was timed, the rules and the verdict. `program` is its name, if one was run.
std::string describe_tuning(const Tuning& tuning, const std::string& program);

Json tuning_to_json(const Tuning& tuning);

}  // namespace collcast::cli
