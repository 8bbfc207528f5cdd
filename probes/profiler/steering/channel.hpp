#pragma once

#include "probes/profiler/program_mpi.hpp"

namespace collcast::profiler {

/// Our own copies of MPI_COMM_WORLD and MPI_COMM_SELF, and the functions that use them. They return
/// their errors, and no message on them can meet one of the program's.
struct Channel {
  using Function = ProgramMpi::Function;

  const ProgramMpi& mpi;
  Word world = 0;
  Word self = 0;

  Function start_receive = mpi.function("Irecv");
  Function start_send = mpi.function("Isend");
  Function wait = mpi.function("Wait");
  Function reduce_locally = mpi.function("Reduce_local");
  Function pack = mpi.function("Pack");
  Function unpack = mpi.function("Unpack");
  Function allreduce = mpi.function("Allreduce");
  Function extent = mpi.function("Type_get_extent");
  Function call_error_handler = mpi.function("Comm_call_errhandler");

  Word ignored_status = mpi.is_open_mpi() ? 0 : 1;
  Word in_place = static_cast<Word>(mpi.is_open_mpi() ? 1 : -1);
  Word null_op = mpi.constant("op_null", 0x18000000);
  int truncation_error = mpi.is_open_mpi() ? 15 : 14;
  int other_error = mpi.is_open_mpi() ? 16 : 15;
};

/// Keeps the first error, since a call that has met one goes on so that no other rank hangs.
class FirstError {
 public:
  void operator()(int status) { code_ = code_ == 0 ? status : code_; }
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_ = 0;
};

}  // namespace collcast::profiler
