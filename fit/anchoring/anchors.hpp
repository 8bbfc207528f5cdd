#pragma once

#include "fit/fit.hpp"
#include "fit/timings/observation.hpp"

namespace collcast {

/// Holds `result.machine`, whose physics is final, to the collectives among `observations`.
void anchor_on(const std::vector<Observation>& observations, FitResult& result);

}  // namespace collcast
