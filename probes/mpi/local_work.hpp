#pragma once

#include "probes/mpi/options.hpp"
#include "probes/mpi/output.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Times reducing and copying on one rank.
void probe_local_work(const Communicator& alone, const Options& options, double budget_s,
                      Output& output);

}  // namespace collcast::probe
