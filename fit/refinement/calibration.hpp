#pragma once

#include "fit/fit.hpp"
#include "fit/refinement/refine.hpp"

namespace collcast {

/// The standard deviation of the normal distribution that has the same 90% range as `log_ratios`.
double deviation_of(const std::vector<double>& log_ratios);

/// Each timed algorithm's cross-validated error. `fit_machine` makes anchors instead, which also
/// correct it.
std::vector<Calibration> calibrate_algorithms(const std::vector<Target>& targets,
                                              const Refinement& refinement);

/// Refines `result.machine` by the collectives among `observations`, searching for what has no
/// gradient: eager limits, and what an unknown library's default runs. Returns the targets used,
/// with their refinement.
std::pair<std::vector<Target>, Refinement> fit_collectives(
    const std::vector<Observation>& observations, const FitOptions& options, FitResult& result);

}  // namespace collcast
