#pragma once

#include "probes/mpi/options.hpp"
#include "probes/mpi/output.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Times messages at each level that the job has, several pairs at once, and local reduction and
/// copying.
void probe_point_to_point(const World& world, const Options& options, double budget_s,
                          Output& output);

}  // namespace collcast::probe
