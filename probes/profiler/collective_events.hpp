#pragma once

#include <span>

#include "probes/profiler/tracer.hpp"

// The trace's event for a collective, from the arguments of its C function.
namespace collcast::profiler {

/// Each argument list is shared by a blocking function and its non-blocking twin.
enum class Signature : std::uint8_t {
  barrier,
  bcast,
  allreduce,
  reduce,
  scan,
  reduce_scatter,
  reduce_scatter_block,
  gather,
  scatter,
  allgather,
  alltoall,
  gatherv,
  scatterv,
  allgatherv,
  alltoallv,
  alltoallw,
  neighbor_uniform,
  neighbor_allgatherv,
  neighbor_alltoallv,
  neighbor_alltoallw,
};

struct CollectiveArguments {
  std::span<const Word> words;  ///< They end with the communicator.
  bool has_large_counts = false;
  std::optional<Word> request;  ///< Where a non-blocking call has put its request.
};

/// Reads only the arguments that count on this rank.
void trace_collective(Tracer& tracer, Signature signature, const CollectiveArguments& arguments);

/// For a handler: `words` are all of a call's arguments.
template <bool is_nonblocking>
void trace_collective(Tracer& tracer, Signature signature, bool has_large_counts, auto... words) {
  const std::array<Word, sizeof...(words)> all = {words...};
  trace_collective(tracer, signature,
                   {std::span(all).first(all.size() - (is_nonblocking ? 1 : 0)), has_large_counts,
                    is_nonblocking ? std::optional(all.back()) : std::nullopt});
}

}  // namespace collcast::profiler
