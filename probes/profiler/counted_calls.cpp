#include "probes/profiler/collective_events.hpp"
#include "probes/profiler/interposition.hpp"
#include "probes/profiler/steering/steering.hpp"

// The collectives, communicators, windows and files that a profile counts by name.
namespace collcast::profiler {
namespace {

template <TracedCall call>
int count_as(Counter& counter, const auto& next, auto... arguments) {
  return observe_as(
      counter, [&] { return next(arguments...); },
      [](Tracer& tracer) { tracer.add({.call = call}); });
}

template <Signature signature, bool is_nonblocking = false>
int count_collective(Counter& counter, const auto& next, auto... arguments) {
  return observe_as(
      counter, [&] { return steered<signature, is_nonblocking>(next, arguments...); },
      [&](Tracer& tracer) {
        trace_collective<is_nonblocking>(tracer, signature, next.has_large_counts, arguments...);
      });
}

template <Signature signature>
int count_request(Counter& counter, const auto& next, auto... arguments) {
  return count_collective<signature, true>(counter, next, arguments...);
}

/// A library may build this from its Reduce, whose rules must then keep the operands' order.
int count_reduction(Counter& counter, const auto& next, Word input, Word output, Word elements,
                    Word type, Word op, Word ranks) {
  const int status = count_collective<Signature::reduce_scatter_block>(counter, next, input, output,
                                                                       elements, type, op, ranks);
  auto* const recorder = Nesting::recorder();
  if (recorder != nullptr && status == 0 && recorder->mpi.op_of(op) == Op::noncommutative)
    counter.commutes = false;
  return status;
}

/// Adds the event in which the ranks of `agreeing` agree on a new communicator.
void add_agreement(Tracer& tracer, Word agreeing) {
  const Tracer::SharedCommunicator communicator = tracer.communicator_of(agreeing);
  const bool is_priced = communicator->is_traced && !communicator->joins_two_groups;
  tracer.add({.call = is_priced ? TracedCall::new_communicator : TracedCall::unpriced,
              .communicator = communicator->number});
}

/// For a function whose last argument is a new communicator, and which only its ranks call.
int count_joining(Counter& counter, const auto& next, auto... arguments) {
  return observe_as(
      counter, [&] { return next(arguments...); },
      [&](Tracer& tracer) {
        const Word child = tracer.mpi.handle_in(std::array{arguments...}.back(), 0);
        if (!tracer.mpi.is_null_communicator(child)) add_agreement(tracer, child);
      });
}

/// For a function that all ranks of its first argument call, and whose last is a new communicator.
int count_creation(Counter& counter, const auto& next, Word parent, auto... arguments) {
  const Word place = std::array{arguments...}.back();
  const int status = observe_as(
      counter, [&] { return next(parent, arguments...); },
      [&](Tracer& tracer) {
        add_agreement(tracer, parent);
        if (const Word child = tracer.mpi.handle_in(place, 0);
            !tracer.mpi.is_null_communicator(child))
          tracer.communicator_of(child);
      });
  auto* const recorder = Nesting::recorder();
  if (recorder != nullptr && status == 0)
    recorder->note_creation(parent, recorder->mpi.handle_in(place, 0));
  return status;
}

int count_later_copy(Counter& counter, const auto& next, Word original, Word copy, Word request) {
  return observe_as(
      counter, [&] { return next(original, copy, request); },
      [&](Tracer& tracer) { tracer.expect_copy(original, tracer.mpi.handle_in(copy, 0)); });
}

}  // namespace

// Collectives. A twin for large counts is left alone where its arrays could not be narrowed: they
// must outlive a non-blocking call, and their length depends on a topology.
REPLACE_SIZED(Allgatherv, 8, count_collective<Signature::allgatherv>, ".n..pp")
REPLACE_SIZED(Alltoallv, 9, count_collective<Signature::alltoallv>, ".ss..pp")
REPLACE_SIZED(Alltoallw, 9, count_collective<Signature::alltoallw>, ".ss..pp")
REPLACE_SIZED(Gatherv, 9, count_collective<Signature::gatherv>, ".n..rr")
REPLACE_SIZED(Scatterv, 9, count_collective<Signature::scatterv>, ".rr..n")
REPLACE_SIZED(Scan, 6, count_collective<Signature::scan>, "..n")
REPLACE_SIZED(Exscan, 6, count_collective<Signature::scan>, "..n")
REPLACE_SIZED(Reduce_scatter_block, 6, count_reduction, "..n")
REPLACE_SIZED(Neighbor_allgather, 7, count_collective<Signature::neighbor_uniform>, ".n..n")
REPLACE(Neighbor_allgatherv, 8, count_collective<Signature::neighbor_allgatherv>)
REPLACE_SIZED(Neighbor_alltoall, 7, count_collective<Signature::neighbor_uniform>, ".n..n")
REPLACE(Neighbor_alltoallv, 9, count_collective<Signature::neighbor_alltoallv>)
REPLACE(Neighbor_alltoallw, 9, count_collective<Signature::neighbor_alltoallw>)
REPLACE_SIZED(Iallgather, 8, count_request<Signature::allgather>, ".n..n")
REPLACE(Iallgatherv, 9, count_request<Signature::allgatherv>)
REPLACE_SIZED(Iallreduce, 7, count_request<Signature::allreduce>, "..n")
REPLACE_SIZED(Ialltoall, 8, count_request<Signature::alltoall>, ".n..n")
REPLACE(Ialltoallv, 10, count_request<Signature::alltoallv>)
REPLACE(Ialltoallw, 10, count_request<Signature::alltoallw>)
REPLACE_SIZED(Ibcast, 6, count_request<Signature::bcast>, ".n")
REPLACE_SIZED(Iexscan, 7, count_request<Signature::scan>, "..n")
REPLACE_SIZED(Igather, 9, count_request<Signature::gather>, ".n..n")
REPLACE(Igatherv, 10, count_request<Signature::gatherv>)
REPLACE_SIZED(Ireduce, 8, count_request<Signature::reduce>, "..n")
REPLACE(Ireduce_scatter, 7, count_request<Signature::reduce_scatter>)
REPLACE_SIZED(Ireduce_scatter_block, 7, count_request<Signature::reduce_scatter_block>, "..n")
REPLACE_SIZED(Iscan, 7, count_request<Signature::scan>, "..n")
REPLACE_SIZED(Iscatter, 9, count_request<Signature::scatter>, ".n..n")
REPLACE(Iscatterv, 10, count_request<Signature::scatterv>)
REPLACE_SIZED(Ineighbor_allgather, 8, count_request<Signature::neighbor_uniform>, ".n..n")
REPLACE(Ineighbor_allgatherv, 9, count_request<Signature::neighbor_allgatherv>)
REPLACE_SIZED(Ineighbor_alltoall, 8, count_request<Signature::neighbor_uniform>, ".n..n")
REPLACE(Ineighbor_alltoallv, 10, count_request<Signature::neighbor_alltoallv>)
REPLACE(Ineighbor_alltoallw, 10, count_request<Signature::neighbor_alltoallw>)
REPLACE(Ibarrier, 2, count_request<Signature::barrier>)

// Communicators
REPLACE(Comm_create, 3, count_creation)
REPLACE(Comm_create_group, 4, count_joining)
REPLACE(Comm_dup, 2, count_creation)
REPLACE(Comm_dup_with_info, 3, count_creation)
REPLACE(Comm_idup, 3, count_later_copy)
REPLACE(Comm_split, 4, count_creation)
REPLACE(Comm_split_type, 5, count_creation)
REPLACE(Cart_create, 6, count_creation)
REPLACE(Cart_sub, 3, count_creation)
REPLACE(Graph_create, 6, count_creation)
REPLACE(Dist_graph_create, 9, count_creation)
REPLACE(Dist_graph_create_adjacent, 10, count_creation)
REPLACE(Intercomm_create, 6, count_joining)
REPLACE(Intercomm_merge, 3, count_joining)

// One-sided communication
REPLACE_SIZED(Win_create, 6, count_as<TracedCall::unpriced>, "..n")
REPLACE_SIZED(Win_allocate, 6, count_as<TracedCall::unpriced>, ".n")
REPLACE_SIZED(Win_allocate_shared, 6, count_as<TracedCall::unpriced>, ".n")
REPLACE_SIZED(Put, 8, count_as<TracedCall::unpriced>, ".n...n")
REPLACE_SIZED(Get, 8, count_as<TracedCall::unpriced>, ".n...n")
REPLACE_SIZED(Accumulate, 9, count_as<TracedCall::unpriced>, ".n...n")
REPLACE_SIZED(Get_accumulate, 12, count_as<TracedCall::unpriced>, ".n..n...n")
REPLACE_SIZED(Rput, 9, count_as<TracedCall::unpriced>, ".n...n")
REPLACE_SIZED(Rget, 9, count_as<TracedCall::unpriced>, ".n...n")
REPLACE_SIZED(Raccumulate, 10, count_as<TracedCall::unpriced>, ".n...n")
REPLACE(Win_create_dynamic, 3, count_as<TracedCall::unpriced>)
REPLACE(Win_free, 1, count_as<TracedCall::unpriced>)
REPLACE(Win_fence, 2, count_as<TracedCall::unpriced>)
REPLACE(Win_start, 3, count_as<TracedCall::unpriced>)
REPLACE(Win_complete, 1, count_as<TracedCall::unpriced>)
REPLACE(Win_post, 3, count_as<TracedCall::unpriced>)
REPLACE(Win_wait, 1, count_as<TracedCall::unpriced>)
REPLACE(Win_lock, 4, count_as<TracedCall::unpriced>)
REPLACE(Win_unlock, 2, count_as<TracedCall::unpriced>)
REPLACE(Win_lock_all, 2, count_as<TracedCall::unpriced>)
REPLACE(Win_unlock_all, 1, count_as<TracedCall::unpriced>)
REPLACE(Win_flush, 2, count_as<TracedCall::unpriced>)
REPLACE(Win_flush_all, 1, count_as<TracedCall::unpriced>)
REPLACE(Win_flush_local, 2, count_as<TracedCall::unpriced>)
REPLACE(Win_flush_local_all, 1, count_as<TracedCall::unpriced>)
REPLACE(Fetch_and_op, 7, count_as<TracedCall::unpriced>)
REPLACE(Compare_and_swap, 7, count_as<TracedCall::unpriced>)

// Files
REPLACE_SIZED(File_read, 5, count_as<TracedCall::file>, "..n")
REPLACE_SIZED(File_read_all, 5, count_as<TracedCall::file>, "..n")
REPLACE_SIZED(File_read_at, 6, count_as<TracedCall::file>, "...n")
REPLACE_SIZED(File_read_at_all, 6, count_as<TracedCall::file>, "...n")
REPLACE_SIZED(File_read_ordered, 5, count_as<TracedCall::file>, "..n")
REPLACE_SIZED(File_read_shared, 5, count_as<TracedCall::file>, "..n")
REPLACE_SIZED(File_write, 5, count_as<TracedCall::file>, "..n")
REPLACE_SIZED(File_write_all, 5, count_as<TracedCall::file>, "..n")
REPLACE_SIZED(File_write_at, 6, count_as<TracedCall::file>, "...n")
REPLACE_SIZED(File_write_at_all, 6, count_as<TracedCall::file>, "...n")
REPLACE_SIZED(File_write_ordered, 5, count_as<TracedCall::file>, "..n")
REPLACE_SIZED(File_write_shared, 5, count_as<TracedCall::file>, "..n")
REPLACE(File_open, 5, count_as<TracedCall::file>)
REPLACE(File_close, 1, count_as<TracedCall::file>)
REPLACE(File_sync, 1, count_as<TracedCall::file>)
REPLACE(File_set_view, 6, count_as<TracedCall::file>)
REPLACE(File_set_size, 2, count_as<TracedCall::file>)
REPLACE(File_preallocate, 2, count_as<TracedCall::file>)

}  // namespace collcast::profiler
