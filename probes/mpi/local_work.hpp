#pragma once

#include "probes/mpi/options.hpp"
#include "probes/mpi/output.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Times reducing, copying and taking a scratch buffer, on one rank or on two of one socket. With
/// two, the data passes between their caches as it does in a collective.
void probe_local_work(const Communicator& ranks, const Options& options, double budget_s,
                      Output& output);

}  // namespace collcast::probe
