#pragma once

#include "fit/fit.hpp"
#include "fit/refinement/refine.hpp"

namespace collcast {

/// Refines `result.machine` by the collectives among `observations`, searching for what has no
/// gradient: eager limits, and what an unknown library's default runs. Returns the targets used,
/// with their refinement.
std::pair<std::vector<Target>, Refinement> fit_collectives(
    const std::vector<Observation>& observations, const FitOptions& options, FitResult& result);

}  // namespace collcast
