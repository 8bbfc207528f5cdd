#include "probes/profiler/interposition.hpp"

// The functions that can take time and have no model. They are counted by name.
namespace collcast::profiler {
namespace {

int count(Counter& counter, const auto& next, auto... arguments) {
  if (Nesting::recorder() == nullptr) return next(arguments...);
  const double entered_s = local_s();
  const int status = next(arguments...);
  counter.add(local_s() - entered_s);
  return status;
}

/// A library may build this from its Reduce, whose rules must then keep the operands' order.
int count_reduction(Counter& counter, const auto& next, Word input, Word output, Word elements,
                    Word type, Word op, Word ranks) {
  const int status = count(counter, next, input, output, elements, type, op, ranks);
  auto* const recorder = Nesting::recorder();
  if (recorder != nullptr && status == 0 && recorder->mpi.op_of(op) == Op::noncommutative)
    counter.commutes = false;
  return status;
}

/// For a function that all ranks of its first argument call, and whose last is a new communicator.
int count_creation(Counter& counter, const auto& next, Word parent, auto... arguments) {
  const int status = count(counter, next, parent, arguments...);
  auto* const recorder = Nesting::recorder();
  if (recorder != nullptr && status == 0) {
    const Word child = std::array{arguments...}.back();
    recorder->note_creation(parent, recorder->mpi.handle_at(as_pointer<const void>(child)));
  }
  return status;
}

}  // namespace

// Messages
REPLACE_SIZED(Send, 6, count, ".n")
REPLACE_SIZED(Bsend, 6, count, ".n")
REPLACE_SIZED(Rsend, 6, count, ".n")
REPLACE_SIZED(Ssend, 6, count, ".n")
REPLACE_SIZED(Recv, 7, count, ".n")
REPLACE_SIZED(Mrecv, 5, count, ".n")
REPLACE_SIZED(Sendrecv, 12, count, ".n....n")
REPLACE_SIZED(Sendrecv_replace, 9, count, ".n")
REPLACE_SIZED(Isend, 7, count, ".n")
REPLACE_SIZED(Ibsend, 7, count, ".n")
REPLACE_SIZED(Irsend, 7, count, ".n")
REPLACE_SIZED(Issend, 7, count, ".n")
REPLACE_SIZED(Irecv, 7, count, ".n")
REPLACE_SIZED(Imrecv, 5, count, ".n")
REPLACE(Probe, 4, count)
REPLACE(Iprobe, 5, count)
REPLACE(Mprobe, 5, count)
REPLACE(Improbe, 6, count)
REPLACE(Start, 1, count)
REPLACE(Startall, 2, count)
REPLACE(Wait, 2, count)
REPLACE(Waitall, 3, count)
REPLACE(Waitany, 4, count)
REPLACE(Waitsome, 5, count)
REPLACE(Test, 3, count)
REPLACE(Testall, 4, count)
REPLACE(Testany, 5, count)
REPLACE(Testsome, 5, count)

// Collectives. A twin for large counts is left alone where its arrays could not be narrowed: they
// must outlive a non-blocking call, and their length depends on a topology.
REPLACE_SIZED(Allgatherv, 8, count, ".n..pp")
REPLACE_SIZED(Alltoallv, 9, count, ".ss..pp")
REPLACE_SIZED(Alltoallw, 9, count, ".ss..pp")
REPLACE_SIZED(Gatherv, 9, count, ".n..rr")
REPLACE_SIZED(Scatterv, 9, count, ".rr..n")
REPLACE_SIZED(Scan, 6, count, "..n")
REPLACE_SIZED(Exscan, 6, count, "..n")
REPLACE_SIZED(Reduce_scatter_block, 6, count_reduction, "..n")
REPLACE_SIZED(Neighbor_allgather, 7, count, ".n..n")
REPLACE(Neighbor_allgatherv, 8, count)
REPLACE_SIZED(Neighbor_alltoall, 7, count, ".n..n")
REPLACE(Neighbor_alltoallv, 9, count)
REPLACE(Neighbor_alltoallw, 9, count)
REPLACE_SIZED(Iallgather, 8, count, ".n..n")
REPLACE(Iallgatherv, 9, count)
REPLACE_SIZED(Iallreduce, 7, count, "..n")
REPLACE_SIZED(Ialltoall, 8, count, ".n..n")
REPLACE(Ialltoallv, 10, count)
REPLACE(Ialltoallw, 10, count)
REPLACE_SIZED(Ibcast, 6, count, ".n")
REPLACE_SIZED(Iexscan, 7, count, "..n")
REPLACE_SIZED(Igather, 9, count, ".n..n")
REPLACE(Igatherv, 10, count)
REPLACE_SIZED(Ireduce, 8, count, "..n")
REPLACE(Ireduce_scatter, 7, count)
REPLACE_SIZED(Ireduce_scatter_block, 7, count, "..n")
REPLACE_SIZED(Iscan, 7, count, "..n")
REPLACE_SIZED(Iscatter, 9, count, ".n..n")
REPLACE(Iscatterv, 10, count)
REPLACE_SIZED(Ineighbor_allgather, 8, count, ".n..n")
REPLACE(Ineighbor_allgatherv, 9, count)
REPLACE_SIZED(Ineighbor_alltoall, 8, count, ".n..n")
REPLACE(Ineighbor_alltoallv, 10, count)
REPLACE(Ineighbor_alltoallw, 10, count)
REPLACE(Ibarrier, 2, count)

// Communicators
REPLACE(Comm_create, 3, count_creation)
REPLACE(Comm_create_group, 4, count)
REPLACE(Comm_dup, 2, count_creation)
REPLACE(Comm_dup_with_info, 3, count_creation)
REPLACE(Comm_idup, 3, count)
REPLACE(Comm_split, 4, count_creation)
REPLACE(Comm_split_type, 5, count_creation)
REPLACE(Cart_create, 6, count_creation)
REPLACE(Cart_sub, 3, count_creation)
REPLACE(Graph_create, 6, count_creation)
REPLACE(Dist_graph_create, 9, count_creation)
REPLACE(Dist_graph_create_adjacent, 10, count_creation)
REPLACE(Intercomm_create, 6, count)
REPLACE(Intercomm_merge, 3, count)

// One-sided communication
REPLACE_SIZED(Win_create, 6, count, "..n")
REPLACE_SIZED(Win_allocate, 6, count, ".n")
REPLACE_SIZED(Win_allocate_shared, 6, count, ".n")
REPLACE_SIZED(Put, 8, count, ".n...n")
REPLACE_SIZED(Get, 8, count, ".n...n")
REPLACE_SIZED(Accumulate, 9, count, ".n...n")
REPLACE_SIZED(Get_accumulate, 12, count, ".n..n...n")
REPLACE_SIZED(Rput, 9, count, ".n...n")
REPLACE_SIZED(Rget, 9, count, ".n...n")
REPLACE_SIZED(Raccumulate, 10, count, ".n...n")
REPLACE(Win_create_dynamic, 3, count)
REPLACE(Win_free, 1, count)
REPLACE(Win_fence, 2, count)
REPLACE(Win_start, 3, count)
REPLACE(Win_complete, 1, count)
REPLACE(Win_post, 3, count)
REPLACE(Win_wait, 1, count)
REPLACE(Win_lock, 4, count)
REPLACE(Win_unlock, 2, count)
REPLACE(Win_lock_all, 2, count)
REPLACE(Win_unlock_all, 1, count)
REPLACE(Win_flush, 2, count)
REPLACE(Win_flush_all, 1, count)
REPLACE(Win_flush_local, 2, count)
REPLACE(Win_flush_local_all, 1, count)
REPLACE(Fetch_and_op, 7, count)
REPLACE(Compare_and_swap, 7, count)

// Files
REPLACE_SIZED(File_read, 5, count, "..n")
REPLACE_SIZED(File_read_all, 5, count, "..n")
REPLACE_SIZED(File_read_at, 6, count, "...n")
REPLACE_SIZED(File_read_at_all, 6, count, "...n")
REPLACE_SIZED(File_read_ordered, 5, count, "..n")
REPLACE_SIZED(File_read_shared, 5, count, "..n")
REPLACE_SIZED(File_write, 5, count, "..n")
REPLACE_SIZED(File_write_all, 5, count, "..n")
REPLACE_SIZED(File_write_at, 6, count, "...n")
REPLACE_SIZED(File_write_at_all, 6, count, "...n")
REPLACE_SIZED(File_write_ordered, 5, count, "..n")
REPLACE_SIZED(File_write_shared, 5, count, "..n")
REPLACE(File_open, 5, count)
REPLACE(File_close, 1, count)
REPLACE(File_sync, 1, count)
REPLACE(File_set_view, 6, count)
REPLACE(File_set_size, 2, count)
REPLACE(File_preallocate, 2, count)

}  // namespace collcast::profiler
