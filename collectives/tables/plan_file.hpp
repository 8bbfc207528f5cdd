#pragma once

#include "collectives/plan/plan.hpp"
#include "collectives/tables/rules_file.hpp"
#include "models/files/json.hpp"

namespace collcast {

Json plan_rules_to_json(const Plan& plan);

/// Its text, and the variables that switch it on.
ExportedTable export_plan(const Plan& plan, const ExportOptions& options);

/// Whether `text` says that it is a plan. It may still be damaged.
bool claims_to_be_plan(std::string_view text);

}  // namespace collcast
