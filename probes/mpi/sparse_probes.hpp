#pragma once

#include "probes/mpi/options.hpp"
#include "probes/mpi/output.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Times candidates of `options.matrix`. The job has a rank on each core; those whose cores are
/// taken by threads sleep.
void probe_spmv(const World& world, const Options& options, double budget_s, Output& output);

}  // namespace collcast::probe
