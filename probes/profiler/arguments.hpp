#pragma once

#include "probes/profiler/program_mpi.hpp"

// What a call's arguments say about it. They must be those of a call that succeeded.
namespace collcast::profiler {

struct Buffer {
  Elements count = 0;
  Word datatype = 0;
};

/// One rank's view of one call.
struct Described {
  CallKind kind;  ///< The communicator's part is left to be filled in.
  /// A checksum of its counts and datatypes, which is equal on ranks that pass the same.
  std::uint64_t datatypes = 0;
  bool is_mixed = false;  ///< This rank's own arguments show that they are not all the same.
};

Described describe(const ProgramMpi& mpi, Collective collective, Buffer buffer, Op op = Op::sum);

/// Notes that the call has a second buffer, which must be of the same elements to count as such.
void add_other_buffer(const ProgramMpi& mpi, Described& call, Buffer other);

/// Notes the send arguments of a rank on which MPI ignores them, and Open MPI's rules do not.
/// `own_datatype` is that of the buffer which does count.
void add_ignored_buffer(const ProgramMpi& mpi, Described& call, Buffer ignored, Word own_datatype);

}  // namespace collcast::profiler
