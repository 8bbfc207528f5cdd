#pragma once

#include "probes/mpi/options.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Call before MPI_Init. Open MPI is told to heed forced algorithms. MPICH reads its choice only
/// once, so it is given the algorithm of each collective for which `--case` names just one.
void prepare_forcing(const Options& options);

/// Whether this launch can make the library run the algorithm of `call`.
bool can_force(const Case& call);

/// A copy of `ranks` on which the library runs the algorithm of `call`.
Communicator with_forced_algorithm(const Communicator& ranks, const Case& call);

/// Call before each use of such a copy, for the settings that the library reads at every call.
void ready_forced_algorithm(const Case& call);

/// The library's components that are on, and take calls before its table can.
std::vector<std::string> outranking_components();

}  // namespace collcast::probe
