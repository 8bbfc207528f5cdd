#pragma once

#include "advice/planning/plan_search.hpp"
#include "models/files/json.hpp"

namespace collcast::cli {

/// What was timed, the rules and the verdict. `program` is its name, if one was run.
std::string describe_tuning(const Tuning& tuning, const std::string& program);

Json tuning_to_json(const Tuning& tuning);

std::string describe_plan_search(const PlanSearch& search, const std::string& program);
Json plan_search_to_json(const PlanSearch& search);

}  // namespace collcast::cli
