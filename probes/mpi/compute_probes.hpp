#pragma once

#include "probes/mpi/options.hpp"
#include "probes/mpi/output.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Times the sparse kernel on made-up matrices, for memory bandwidth, cache and threads.
void probe_compute(const World& world, const Options& options, double budget_s, Output& output);

}  // namespace collcast::probe
