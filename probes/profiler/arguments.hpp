#pragma once

#include <mpi.h>

#include "probes/profiler/tally.hpp"

// What a call's arguments say about it. They must be those of a call that succeeded.
namespace collcast::profiler {

/// A call on `count` elements; the communicator's part is left to be filled in.
CallKind kind_of(Collective collective, std::int64_t count, MPI_Datatype type,
                 MPI_Op op = MPI_OP_NULL);

Op op_of(MPI_Op op);

}  // namespace collcast::profiler
