#pragma once

#include "collectives/forecast/forecaster.hpp"
#include "collectives/user_algorithms/own_algorithm.hpp"

namespace collcast {

/// Prices a user's algorithm for the call in `request`. If it turns out to be one of the catalogue,
/// it is held to that one's timings.
Forecast forecast_own(const Machine& machine, const Request& request,
                      const OwnAlgorithm& algorithm);

}  // namespace collcast
