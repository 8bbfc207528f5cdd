#include <numeric>

#include "probes/profiler/interposition.hpp"

// The collectives that have a model. Each size is read from arguments that count on this rank.
namespace collcast::profiler {
namespace {

template <typename Count>
Buffer buffer_of(const Next<Count>& /*next*/, Word count, Word datatype) {
  return {static_cast<Count>(count), datatype};
}

/// `describe` gets the library, this rank and the communicator's size.
int watch(Word ranks, std::optional<Word> op, const auto& call, const auto& describe) {
  auto* const recorder = Nesting::recorder();
  if (recorder == nullptr) return call();
  const double entered_s = local_s();
  const int status = call();
  const double left_s = local_s();
  const auto described = [&](int rank, int size) { return describe(recorder->mpi, rank, size); };
  if (status == 0 && !recorder->record(ranks, std::cref(described), entered_s, left_s)) {
    static Counter between_groups(between_groups_row);
    between_groups.add(left_s - entered_s);
    if (op && recorder->mpi.op_of(*op) == Op::noncommutative) between_groups.commutes = false;
  }
  return status;
}

int watch_reduction(Collective collective, Buffer buffer, Word op, Word ranks, const auto& call) {
  return watch(ranks, op, call, [&](const ProgramMpi& mpi, int, int) {
    return describe(mpi, collective, buffer, mpi.op_of(op));
  });
}

int on_barrier(Counter& /*counter*/, const auto& next, Word ranks) {
  return watch(
      ranks, {}, [&] { return next(ranks); },
      [](const ProgramMpi&, int, int) { return Described{}; });
}

int on_bcast(Counter& /*counter*/, const auto& next, Word data, Word count, Word type, Word root,
             Word ranks) {
  return watch(
      ranks, {}, [&] { return next(data, count, type, root, ranks); },
      [&](const ProgramMpi& mpi, int, int) {
        return describe(mpi, Collective::bcast, buffer_of(next, count, type));
      });
}

int on_allreduce(Counter& /*counter*/, const auto& next, Word input, Word output, Word count,
                 Word type, Word op, Word ranks) {
  return watch_reduction(Collective::allreduce, buffer_of(next, count, type), op, ranks,
                         [&] { return next(input, output, count, type, op, ranks); });
}

int on_reduce(Counter& /*counter*/, const auto& next, Word input, Word output, Word count,
              Word type, Word op, Word root, Word ranks) {
  return watch_reduction(Collective::reduce, buffer_of(next, count, type), op, ranks,
                         [&] { return next(input, output, count, type, op, root, ranks); });
}

template <typename Count>
int on_reduce_scatter(Counter& /*counter*/, const Next<Count>& next, Word input, Word output,
                      Word counts, Word type, Word op, Word ranks) {
  return watch(
      ranks, op, [&] { return next(input, output, counts, type, op, ranks); },
      [&](const ProgramMpi& mpi, int, int size) {
        const auto* const first = as_pointer<const Count>(counts);
        const Elements all = std::accumulate(first, first + size, Elements{0});
        return describe(mpi, Collective::reduce_scatter, {ceil_div(all, size), type},
                        mpi.op_of(op));
      });
}

/// For a rank whose receive arguments count.
Described describe_receiver(const ProgramMpi& mpi, Collective collective, Buffer sent,
                            bool is_sent_ignored, Buffer received) {
  Described call = describe(mpi, collective, received);
  if (is_sent_ignored) {
    add_ignored_buffer(mpi, call, sent, received.datatype);
  } else {
    add_other_buffer(mpi, call, sent);
  }
  return call;
}

template <Collective collective>
int on_rooted(Counter& /*counter*/, const auto& next, Word input, Word sent_count, Word sent_type,
              Word output, Word received_count, Word received_type, Word root, Word ranks) {
  return watch(
      ranks, {},
      [&] {
        return next(input, sent_count, sent_type, output, received_count, received_type, root,
                    ranks);
      },
      [&](const ProgramMpi& mpi, int rank, int) {
        const Buffer sent = buffer_of(next, sent_count, sent_type);
        const bool is_root = rank == as_int(root);
        const bool gathers = collective == Collective::gather;
        if (gathers ? !is_root : is_root && mpi.is_in_place(output))
          return describe(mpi, collective, sent);
        return describe_receiver(mpi, collective, sent, gathers ? mpi.is_in_place(input) : !is_root,
                                 buffer_of(next, received_count, received_type));
      });
}

template <Collective collective>
int on_all(Counter& /*counter*/, const auto& next, Word input, Word sent_count, Word sent_type,
           Word output, Word received_count, Word received_type, Word ranks) {
  return watch(
      ranks, {},
      [&] {
        return next(input, sent_count, sent_type, output, received_count, received_type, ranks);
      },
      [&](const ProgramMpi& mpi, int, int) {
        return describe_receiver(mpi, collective, buffer_of(next, sent_count, sent_type),
                                 mpi.is_in_place(input),
                                 buffer_of(next, received_count, received_type));
      });
}

}  // namespace

REPLACE(Barrier, 1, on_barrier)
REPLACE_SIZED(Bcast, 5, on_bcast, ".n")
REPLACE_SIZED(Allreduce, 6, on_allreduce, "..n")
REPLACE_SIZED(Reduce, 7, on_reduce, "..n")
REPLACE_SIZED(Reduce_scatter, 6, on_reduce_scatter, "..l")
REPLACE_SIZED(Gather, 8, on_rooted<Collective::gather>, ".n..n")
REPLACE_SIZED(Scatter, 8, on_rooted<Collective::scatter>, ".n..n")
REPLACE_SIZED(Allgather, 7, on_all<Collective::allgather>, ".n..n")
REPLACE_SIZED(Alltoall, 7, on_all<Collective::alltoall>, ".n..n")

}  // namespace collcast::profiler
