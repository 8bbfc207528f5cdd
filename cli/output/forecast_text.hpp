#pragma once

#include "cli/output/forecast_reply.hpp"

namespace collcast::cli {

/// What `predict` prints: every algorithm for one call, and the winners for many.
std::string describe_forecasts(const Sweep& result, const Request& request,
                               const std::optional<Rival>& rival, bool explains);

}  // namespace collcast::cli
