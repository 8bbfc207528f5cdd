#include <numeric>

#include "probes/profiler/collective_events.hpp"
#include "probes/profiler/interposition.hpp"
#include "probes/profiler/steering/steering.hpp"

// The collectives that have a model. Each size is read from arguments that count on this rank.
namespace collcast::profiler {
namespace {

template <typename Count>
Buffer buffer_of(const Next<Count>& /*next*/, Word count, Word datatype) {
  return {static_cast<Count>(count), datatype};
}

/// `describe` gets the library, this rank and the communicator's size. The last of `words` is the
/// communicator.
template <Signature signature>
int watch(std::optional<Word> op, const auto& describe, const auto& next, auto... words) {
  const auto count = [&](const CallTimes& times, int status) {
    Recorder& recorder = *Nesting::recorder();
    const auto described = [&](int rank, int size) { return describe(recorder.mpi, rank, size); };
    if (status != 0 || recorder.record(std::array{words...}.back(), std::cref(described),
                                       times.entered_s, times.left_s))
      return;
    static Counter between_groups(between_groups_row);
    between_groups.add(times.left_s - times.entered_s);
    if (op && recorder.mpi.op_of(*op) == Op::noncommutative) between_groups.commutes = false;
  };
  return observe([&] { return steered<signature>(next, words...); }, count,
                 [&](Tracer& tracer) {
                   trace_collective<false>(tracer, signature, next.has_large_counts, words...);
                 });
}

int on_barrier(Counter& /*counter*/, const auto& next, Word ranks) {
  return watch<Signature::barrier>(
      {}, [](const ProgramMpi&, int, int) { return Described{}; }, next, ranks);
}

int on_bcast(Counter& /*counter*/, const auto& next, Word data, Word count, Word type, Word root,
             Word ranks) {
  return watch<Signature::bcast>(
      {},
      [&](const ProgramMpi& mpi, int, int) {
        return describe(mpi, Collective::bcast, buffer_of(next, count, type));
      },
      next, data, count, type, root, ranks);
}

template <Collective collective, Signature signature>
int on_reduction(Counter& /*counter*/, const auto& next, Word input, Word output, Word count,
                 Word type, Word op, auto... rest) {
  return watch<signature>(
      op,
      [&](const ProgramMpi& mpi, int, int) {
        return describe(mpi, collective, buffer_of(next, count, type), mpi.op_of(op));
      },
      next, input, output, count, type, op, rest...);
}

template <typename Count>
int on_reduce_scatter(Counter& /*counter*/, const Next<Count>& next, Word input, Word output,
                      Word counts, Word type, Word op, Word ranks) {
  return watch<Signature::reduce_scatter>(
      op,
      [&](const ProgramMpi& mpi, int, int size) {
        const auto* const first = as_pointer<const Count>(counts);
        const Elements all = std::accumulate(first, first + size, Elements{0});
        return describe(mpi, Collective::reduce_scatter, {ceil_div(all, size), type},
                        mpi.op_of(op));
      },
      next, input, output, counts, type, op, ranks);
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
  return watch < collective == Collective::gather
             ? Signature::gather
             : Signature::scatter >
                   (
                       {},
                       [&](const ProgramMpi& mpi, int rank, int) {
                         const Buffer sent = buffer_of(next, sent_count, sent_type);
                         const bool is_root = rank == as_int(root);
                         const bool gathers = collective == Collective::gather;
                         if (gathers ? !is_root : is_root && mpi.is_in_place(output))
                           return describe(mpi, collective, sent);
                         return describe_receiver(mpi, collective, sent,
                                                  gathers ? mpi.is_in_place(input) : !is_root,
                                                  buffer_of(next, received_count, received_type));
                       },
                       next, input, sent_count, sent_type, output, received_count, received_type,
                       root, ranks);
}

template <Collective collective>
int on_all(Counter& /*counter*/, const auto& next, Word input, Word sent_count, Word sent_type,
           Word output, Word received_count, Word received_type, Word ranks) {
  return watch < collective == Collective::allgather
             ? Signature::allgather
             : Signature::alltoall >
                   (
                       {},
                       [&](const ProgramMpi& mpi, int, int) {
                         return describe_receiver(mpi, collective,
                                                  buffer_of(next, sent_count, sent_type),
                                                  mpi.is_in_place(input),
                                                  buffer_of(next, received_count, received_type));
                       },
                       next, input, sent_count, sent_type, output, received_count, received_type,
                       ranks);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
/// As `REPLACE_AS`, but a call that is neither counted nor served jumps to the library at once.
#define REPLACE_WITH_SHORTCUT_AS(symbol, function, arity, handler, signature)               \
  namespace {                                                                               \
  std::atomic<void*> next_##symbol = nullptr;                                               \
  [[gnu::noinline]] int watched_##symbol(WORDS_##arity(Word)) {                             \
    static const Next<int> next(#symbol);                                                   \
    static Counter counter(#function);                                                      \
    next_##symbol.store(next.address(), std::memory_order_relaxed);                         \
    const Nesting nesting;                                                                  \
    return handler(counter, next, WORDS_##arity());                                         \
  }                                                                                         \
  }                                                                                         \
  extern "C" int symbol(WORDS_##arity(Word)) {                                              \
    void* const next = next_##symbol.load(std::memory_order_relaxed);                       \
    const bool is_idle = next != nullptr && Recorder::active == nullptr &&                  \
                         is_passed_on<Signature::signature, false, false>(WORDS_##arity()); \
    return (is_idle ? reinterpret_cast<decltype(&watched_##symbol)>(next)                   \
                    : watched_##symbol)(WORDS_##arity());                                   \
  }
#define REPLACE_WITH_SHORTCUT(name, arity, handler, signature)                \
  REPLACE_WITH_SHORTCUT_AS(MPI_##name, MPI_##name, arity, handler, signature) \
  REPLACE_WITH_SHORTCUT_AS(PMPI_##name, MPI_##name, arity, handler, signature)
#define REPLACE_COLLECTIVE(name, arity, handler, signature, roles) \
  REPLACE_WITH_SHORTCUT(name, arity, handler, signature) REPLACE_TWIN(name, arity, handler, roles)
// NOLINTEND(bugprone-macro-parentheses)

REPLACE_WITH_SHORTCUT(Barrier, 1, on_barrier, barrier)
REPLACE_COLLECTIVE(Bcast, 5, on_bcast, bcast, ".n")
REPLACE_COLLECTIVE(Allreduce, 6, (on_reduction<Collective::allreduce, Signature::allreduce>),
                   allreduce, "..n")
REPLACE_COLLECTIVE(Reduce, 7, (on_reduction<Collective::reduce, Signature::reduce>), reduce, "..n")
REPLACE_COLLECTIVE(Reduce_scatter, 6, on_reduce_scatter, reduce_scatter, "..l")
REPLACE_COLLECTIVE(Gather, 8, on_rooted<Collective::gather>, gather, ".n..n")
REPLACE_COLLECTIVE(Scatter, 8, on_rooted<Collective::scatter>, scatter, ".n..n")
REPLACE_COLLECTIVE(Allgather, 7, on_all<Collective::allgather>, allgather, ".n..n")
REPLACE_COLLECTIVE(Alltoall, 7, on_all<Collective::alltoall>, alltoall, ".n..n")

}  // namespace collcast::profiler
