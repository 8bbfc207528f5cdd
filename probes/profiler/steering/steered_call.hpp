#pragma once

#include "collectives/plan/planned_schedule.hpp"
#include "probes/profiler/collective_events.hpp"
#include "probes/profiler/steering/channel.hpp"

namespace collcast::profiler {

/// Nothing for a function that no plan serves.
constexpr std::optional<PlannedCall> planned_call_of(Signature signature, bool is_nonblocking) {
  using enum Collective;
  using Form = PlannedCall::Form;
  const Form form = is_nonblocking ? Form::nonblocking : Form::blocking;
  if (signature == Signature::allreduce) return {{allreduce, form}};
  if (signature == Signature::reduce) return {{reduce, form}};
  if (signature == Signature::bcast) return {{bcast, form}};
  if (is_nonblocking) return std::nullopt;
  switch (signature) {
    case Signature::barrier:
      return {{barrier}};
    case Signature::reduce_scatter:
    case Signature::reduce_scatter_block:
      return {{reduce_scatter}};
    case Signature::gather:
      return {{gather}};
    case Signature::scatter:
      return {{scatter}};
    case Signature::allgather:
      return {{allgather}};
    case Signature::alltoall:
      return {{alltoall}};
    case Signature::allgatherv:
      return {{allgather, Form::uneven}};
    case Signature::alltoallv:
      return {{alltoall, Form::uneven}};
    default:
      return std::nullopt;
  }
}

/// Which argument is the count that gives a call's size on every rank, with its datatype after it.
/// 0 if there is no such argument.
constexpr std::size_t count_position(Signature signature) {
  using enum Signature;
  if (signature == allreduce || signature == reduce || signature == reduce_scatter_block) return 2;
  return signature == bcast ? 1 : signature == allgather || signature == alltoall ? 4 : 0;
}

/// One of the caller's two buffers.
struct CallersBuffer {
  Word address = 0;
  Elements count = 0;  ///< Of one block.
  Word datatype = 0;
  Rank blocks = 0;  ///< 0 if MPI ignores it on this rank.
  Word counts = 0;  ///< With `offsets`, the arrays of an uneven call.
  Word offsets = 0;
};

/// One rank's arguments, of which only those that count on that rank have been read.
struct SteeredCall {
  SteeredCall(const Channel& channel, PlannedCall what, Signature signature,
              const CollectiveArguments& arguments, Rank rank, Rank ranks);

  /// Entry `index` of one of a buffer's arrays.
  [[nodiscard]] Elements entry(Word array, Rank index) const {
    return has_large_counts ? as_pointer<const Elements>(array)[index]
                            : as_pointer<const int>(array)[index];
  }

  PlannedCall call;
  bool has_large_counts;
  Word communicator;
  CallersBuffer sent;
  CallersBuffer received;
  bool is_in_place = false;
  Rank root = 0;
  Word op = 0;
  Bytes bytes = 0;  ///< As a rule counts them. They are the same on every rank.
  std::optional<PassedOn> obstacle;
};

}  // namespace collcast::profiler
