#pragma once

#include <map>
#include <unordered_map>

#include "models/call.hpp"
#include "models/trace.hpp"

namespace collcast {

/// What one pass over a trace finds, and a replay must know in advance.
struct TraceIndex {
  struct Envelope {
    std::int64_t source = 0;  ///< Or `TraceEvent::cancelled`.
    std::int64_t tag = 0;
  };
  struct Process {
    std::vector<std::uint64_t> communicators = {0};       ///< The name of each that it numbered.
    std::unordered_map<std::int64_t, Envelope> resolved;  ///< By request.
    double run_us = 0;
    double computing_us = 0;  ///< With `core_wait_us`.
    double core_wait_us = 0;
    double unpriced_us = 0;  ///< In calls that use the network.
    double file_us = 0;
  };

  /// Throws, naming the rank and the event, if the trace is damaged or cut short.
  explicit TraceIndex(const Trace& whole);

  /// The largest, or the mean, of one of the ranks' times.
  [[nodiscard]] double most(double Process::*time_us) const;
  [[nodiscard]] double mean(double Process::*time_us) const;

  const Trace& trace;
  std::vector<Process> ranks;
  std::map<std::uint64_t, std::vector<Rank>> members;  ///< By name. The world's is 0.
  std::int64_t events = 0;
  bool all_commute = true;
};

/// Where the ranks run. The engine numbers its actors node by node, whatever the program's order.
struct RankPlaces {
  Layout layout;  ///< Its last nodes may have actors that no rank is.
  std::vector<Rank> actor_of;
  std::vector<Rank> rank_of;  ///< Negative for such an actor.
};

RankPlaces places_as_traced(const Trace& trace);
RankPlaces places_in(const Layout& layout);

}  // namespace collcast
