#include <numeric>

#include "probes/profiler/arguments.hpp"
#include "probes/profiler/interposition.hpp"

// The collectives that have a model. Each size is read from arguments that count on this rank.
namespace collcast::profiler {
namespace {

int watch(MPI_Comm ranks, MPI_Op op, const auto& call, const auto& describe) {
  auto* const recorder = Nesting::recorder();
  if (recorder == nullptr) return call();
  const double entered_s = local_s();
  const int status = call();
  const double left_s = local_s();
  if (status == MPI_SUCCESS && !recorder->record(ranks, std::cref(describe), entered_s, left_s)) {
    static Counter between_groups("MPI_Intercommunicator_collectives");
    between_groups.add(left_s - entered_s);
    if (op_of(op) == Op::noncommutative) between_groups.commutes = false;
  }
  return status;
}

int on_barrier(Counter& /*counter*/, auto next, MPI_Comm ranks) {
  return watch(
      ranks, MPI_OP_NULL, [&] { return next(ranks); }, [](int, int) { return CallKind{}; });
}

int on_bcast(Counter& /*counter*/, auto next, void* data, auto count, MPI_Datatype type, int root,
             MPI_Comm ranks) {
  return watch(
      ranks, MPI_OP_NULL, [&] { return next(data, count, type, root, ranks); },
      [&](int, int) { return kind_of(Collective::bcast, count, type); });
}

int on_allreduce(Counter& /*counter*/, auto next, const void* input, void* output, auto count,
                 MPI_Datatype type, MPI_Op op, MPI_Comm ranks) {
  return watch(
      ranks, op, [&] { return next(input, output, count, type, op, ranks); },
      [&](int, int) { return kind_of(Collective::allreduce, count, type, op); });
}

int on_reduce(Counter& /*counter*/, auto next, const void* input, void* output, auto count,
              MPI_Datatype type, MPI_Op op, int root, MPI_Comm ranks) {
  return watch(
      ranks, op, [&] { return next(input, output, count, type, op, root, ranks); },
      [&](int, int) { return kind_of(Collective::reduce, count, type, op); });
}

int on_reduce_scatter(Counter& /*counter*/, auto next, const void* input, void* output,
                      const auto* counts, MPI_Datatype type, MPI_Op op, MPI_Comm ranks) {
  return watch(
      ranks, op, [&] { return next(input, output, counts, type, op, ranks); },
      [&](int, int size) {
        const Elements all = std::accumulate(counts, counts + size, Elements{0});
        return kind_of(Collective::reduce_scatter, ceil_div(all, size), type, op);
      });
}

template <Collective collective>
int on_rooted(Counter& /*counter*/, auto next, const void* input, auto sent, MPI_Datatype sent_type,
              void* output, auto received, MPI_Datatype received_type, int root, MPI_Comm ranks) {
  return watch(
      ranks, MPI_OP_NULL,
      [&] { return next(input, sent, sent_type, output, received, received_type, root, ranks); },
      [&](int rank, int) {
        return (rank == root) == (collective == Collective::gather)
                   ? kind_of(collective, received, received_type)
                   : kind_of(collective, sent, sent_type);
      });
}

template <Collective collective>
int on_all(Counter& /*counter*/, auto next, const void* input, auto sent, MPI_Datatype sent_type,
           void* output, auto received, MPI_Datatype received_type, MPI_Comm ranks) {
  return watch(
      ranks, MPI_OP_NULL,
      [&] { return next(input, sent, sent_type, output, received, received_type, ranks); },
      [&](int, int) { return kind_of(collective, received, received_type); });
}

}  // namespace

REPLACE(Barrier, 1, on_barrier)
REPLACE_SIZED(Bcast, 5, on_bcast)
REPLACE_SIZED(Allreduce, 6, on_allreduce)
REPLACE_SIZED(Reduce, 7, on_reduce)
REPLACE_SIZED(Reduce_scatter, 6, on_reduce_scatter)
REPLACE_SIZED(Gather, 8, on_rooted<Collective::gather>)
REPLACE_SIZED(Scatter, 8, on_rooted<Collective::scatter>)
REPLACE_SIZED(Allgather, 7, on_all<Collective::allgather>)
REPLACE_SIZED(Alltoall, 7, on_all<Collective::alltoall>)

}  // namespace collcast::profiler
