#pragma once

#include "probes/mpi/options.hpp"
#include "probes/mpi/output.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Times the library's own collectives, or with `--execute` our schedules, and checks their
/// results. Returns false if a result was wrong.
bool probe_collectives(const World& world, const Options& options, double budget_s, Output& output);

}  // namespace collcast::probe
