#include "probes/profiler/collective_events.hpp"

#include <numeric>

#include "probes/profiler/arguments.hpp"

namespace collcast::profiler {
namespace {

/// The nearest type that has a cost of reducing.
Datatype datatype_like(const CallKind& kind) {
  using enum Datatype;
  const bool is_real = kind.element == ElementKind::real || kind.element == ElementKind::complex;
  if (kind.element_bytes >= 8) return is_real ? float64 : int64;
  if (kind.element_bytes >= 4) return is_real ? float32 : int32;
  return kind.element_bytes == 0   ? default_datatype(kind.bytes)
         : kind.element_bytes == 2 ? int16
                                   : int8;
}

/// Its numbers are positions among the call's arguments.
class EventMaker {
 public:
  EventMaker(const ProgramMpi& mpi, const CollectiveArguments& arguments)
      : mpi_(mpi), words_(arguments.words), has_large_counts_(arguments.has_large_counts) {}

  TraceEvent make(Signature signature) {
    using enum TracedCall;
    const bool in_place = signature != Signature::barrier && mpi_.is_in_place(words_[0]);
    if (in_place) event_.flags = TraceEvent::in_place;
    switch (signature) {
      case Signature::barrier:
        event_.call = barrier;
        break;
      case Signature::bcast:
        is_root(3), regular(bcast, count(1), 2);
        break;
      case Signature::allreduce:
        regular(allreduce, count(2), 3, 4);
        break;
      case Signature::reduce:
        is_root(5), regular(reduce, count(2), 3, 4);
        break;
      case Signature::scan:
        regular(scan, count(2), 3, 4);
        break;
      case Signature::reduce_scatter:
        regular(reduce_scatter, mean_count(2), 3, 4);
        break;
      case Signature::reduce_scatter_block:
        regular(reduce_scatter, count(2), 3, 4);
        break;
      case Signature::gather:
        is_root(6) ? regular(gather, count(4), 5) : regular(gather, count(1), 2);
        break;
      case Signature::scatter:
        is_root(6) ? regular(scatter, count(1), 2) : regular(scatter, count(4), 5);
        break;
      case Signature::allgather:
        regular(allgather, count(4), 5);
        break;
      case Signature::alltoall:
        regular(alltoall, count(4), 5);
        break;
      default:
        uneven(signature, in_place);
        break;
    }
    return std::move(event_);
  }

 private:
  void uneven(Signature signature, bool in_place) {
    using enum TracedCall;
    std::vector<std::int64_t>& sent = event_.first_list;
    std::vector<std::int64_t>& received = event_.second_list;
    switch (signature) {
      case Signature::gatherv:
        event_.call = gatherv;
        is_root(7) ? list(received, everyone(), counted(4, 6))
                   : list(sent, {as_int(words_[7])}, uniform(1, 2));
        return;
      case Signature::scatterv:
        event_.call = scatterv;
        is_root(7) ? list(sent, everyone(), counted(1, 3))
                   : list(received, {as_int(words_[7])}, uniform(5, 6));
        return;
      case Signature::allgatherv:
        event_.call = allgatherv;
        return list(received, everyone(), counted(4, 6));
      case Signature::alltoallv:
      case Signature::alltoallw: {
        const bool each_has_a_type = signature == Signature::alltoallw;
        event_.call = alltoallv;
        list(received, everyone(), counted(5, 7, each_has_a_type));
        if (in_place) sent = received;
        if (!in_place) list(sent, everyone(), counted(1, 3, each_has_a_type));
        return;
      }
      default:
        break;
    }
    event_.call = neighbours;
    const auto [sources, destinations] = mpi_.neighbours_in(words_.back());
    if (signature <= Signature::neighbor_allgatherv) {
      list(sent, destinations, uniform(1, 2));
      list(received, sources,
           signature == Signature::neighbor_uniform ? uniform(4, 5) : counted(4, 6));
    } else {
      list(sent, destinations, counted(1, 3, signature == Signature::neighbor_alltoallw));
      list(received, sources, counted(5, 7, signature == Signature::neighbor_alltoallw));
    }
  }

  /// Where the size of each peer's part is.
  struct Sizes {
    std::size_t counts;
    std::size_t types;
    bool each_has_a_count = false;
    bool each_has_a_type = false;
  };
  static Sizes uniform(std::size_t count, std::size_t type) { return {count, type}; }
  static Sizes counted(std::size_t counts, std::size_t types, bool each_has_a_type = false) {
    return {counts, types, true, each_has_a_type};
  }

  void list(std::vector<std::int64_t>& parts, const std::vector<int>& peers,
            const Sizes& sizes) const {
    for (int index = 0; index < std::ssize(peers); ++index) {
      if (peers[index] < 0) continue;
      const Elements elements =
          sizes.each_has_a_count ? count_in(sizes.counts, index) : count(sizes.counts);
      if (elements == 0) continue;
      const Word type =
          sizes.each_has_a_type ? mpi_.handle_in(words_[sizes.types], index) : words_[sizes.types];
      if (const Bytes bytes = elements * mpi_.width_of(type); bytes > 0)
        parts.insert(parts.end(), {peers[index], bytes});
    }
  }

  void regular(TracedCall call, Elements elements, std::size_t type,
               std::optional<std::size_t> op = {}) {
    const CallKind kind = describe(mpi_, Collective::allreduce, {elements, words_[type]}).kind;
    event_.call = call;
    event_.bytes = kind.bytes;
    event_.datatype = static_cast<std::int64_t>(datatype_like(kind));
    if (op) event_.op = static_cast<std::int64_t>(mpi_.op_of(words_[*op]));
  }

  /// It also notes the root.
  bool is_root(std::size_t root) {
    event_.peer = as_int(words_[root]);
    return event_.peer == mpi_.rank_in(words_.back());
  }
  [[nodiscard]] std::vector<int> everyone() const {
    std::vector<int> ranks(static_cast<std::size_t>(mpi_.size_of(words_.back())));
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }
  [[nodiscard]] Elements count(std::size_t position) const {
    return has_large_counts_ ? static_cast<Elements>(words_[position]) : as_int(words_[position]);
  }
  [[nodiscard]] Elements count_in(std::size_t array, int index) const {
    return has_large_counts_ ? as_pointer<const Elements>(words_[array])[index]
                             : as_pointer<const int>(words_[array])[index];
  }
  [[nodiscard]] Elements mean_count(std::size_t array) const {
    const int ranks = mpi_.size_of(words_.back());
    Elements all = 0;
    for (int rank = 0; rank < ranks; ++rank) all += count_in(array, rank);
    return ceil_div(all, ranks);
  }

  const ProgramMpi& mpi_;
  std::span<const Word> words_;
  bool has_large_counts_;
  TraceEvent event_;
};

}  // namespace

void trace_collective(Tracer& tracer, Signature signature, const CollectiveArguments& arguments) {
  const Tracer::SharedCommunicator communicator = tracer.communicator_of(arguments.words.back());
  if (!communicator->is_traced || communicator->joins_two_groups)
    return tracer.add({.call = TracedCall::unpriced});
  TraceEvent event = EventMaker(tracer.mpi, arguments).make(signature);
  event.communicator = communicator->number;
  if (!arguments.request) return tracer.add(std::move(event));
  tracer.open(tracer.mpi.handle_in(*arguments.request, 0), {std::move(event), communicator});
}

}  // namespace collcast::profiler
