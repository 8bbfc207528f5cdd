#pragma once

#include "fit/fit.hpp"
#include "fit/timings/observation.hpp"

namespace collcast {

/// Holds `result.machine`, whose physics is final, to the collectives among `observations`.
void anchor_on(const std::vector<Observation>& observations, FitResult& result);

/// The anomalies among `rows` that are the machine's nature after all: noise makes no call faster,
/// and does not strike the same size in two jobs.
std::vector<Measurement> credible_anomalies(const std::vector<Measurement>& rows);

}  // namespace collcast
