#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "models/vocabulary.hpp"

// One rank's MPI calls, in order, and the bytes that store them. docs/replay.md has the format.
namespace collcast {

/// The first are numbered like `Collective`. The numbers are stored, so add only at the end.
enum class TracedCall : std::uint8_t {
  allreduce,
  reduce,
  bcast,
  barrier,
  scatter,
  gather,
  allgather,
  alltoall,
  reduce_scatter,
  alltoallv,
  allgatherv,
  gatherv,
  scatterv,
  neighbours,
  scan,
  new_communicator,  ///< The agreement among its parent's ranks.
  send,
  receive,
  wait,
  poll,          ///< Tests or probes that completed nothing. The library makes progress in them.
  unpriced,      ///< One-sided calls, and any other that uses the network and has no model.
  file,          ///< MPI-IO.
  communicator,  ///< No call: it gives a communicator the rank's next number, from 1.
  finalize,
};

constexpr std::size_t traced_calls = static_cast<std::size_t>(TracedCall::finalize) + 1;

constexpr bool is_regular_collective(TracedCall call) { return call <= TracedCall::reduce_scatter; }
constexpr bool is_collective(TracedCall call) { return call <= TracedCall::new_communicator; }
std::string name_of_call(TracedCall call);

struct TraceEvent {
  enum Flag : std::uint8_t {
    nonblocking = 1,  ///< It makes the rank's next request. Requests are numbered from 0.
    synchronous = 2,
    buffered = 4,
    in_place = 8,
    wildcard = 16,  ///< The wait that completes this receive gives its source and tag.
  };
  /// In place of a source, for a request that was cancelled.
  static constexpr std::int64_t cancelled = -1;

  TracedCall call = TracedCall::poll;
  std::int64_t computing_ns = 0;  ///< Since the event before, by the wall clock.
  std::int64_t core_wait_ns = 0;  ///< The part of that in which the rank was waiting for a core.
  std::int64_t call_ns = 0;
  std::int64_t flags = 0;
  std::int64_t communicator = 0;  ///< 0 is the world.
  std::int64_t peer = 0;          ///< Of a message, its rank in the world. Else the root.
  std::int64_t tag = 0;           ///< For `communicator`: a name that all its ranks give it.
  std::int64_t bytes = 0;
  std::int64_t datatype = 0;  ///< A `Datatype`.
  std::int64_t op = 0;        ///< An `Op`.
  /// `wait`: how many requests ago each completed one was made. `communicator`: its ranks in the
  /// world, on its first rank alone. Uneven collectives: the peer and bytes of each part sent.
  std::vector<std::int64_t> first_list;
  /// `wait`: the age, source and tag of each request that was a wildcard or was cancelled. Uneven
  /// collectives: the peer and bytes of each part received.
  std::vector<std::int64_t> second_list;

  [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
  bool operator==(const TraceEvent&) const = default;
};

void append_event(std::string& bytes, const TraceEvent& event);
/// Takes one event off the front of `bytes`. False if they do not start with one.
bool take_event(std::string_view& bytes, TraceEvent& event);

/// Events are stored in blocks, each with its length and a checksum.
void append_block(std::string& bytes, std::string_view content);
/// Takes one block off the front of `bytes`. Throws if it is cut short or, if `checks`, damaged.
std::string_view take_block(std::string_view& bytes, bool checks);

}  // namespace collcast
