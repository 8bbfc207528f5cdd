#pragma once

#include "advice/applications/replay/tolerance.hpp"
#include "advice/applications/whatif.hpp"
#include "collectives/timing/run/critical_path.hpp"
#include "models/trace.hpp"

namespace collcast {

struct ReplayOptions {
  std::optional<Placement> placement;  ///< Like `Scenario::ranks_per_node`, it moves the ranks.
  bool finds_tolerances = true;
  bool writes_timeline = false;
  bool writes_goal = false;
};

struct LateRank {
  Rank rank = 0;
  std::string host;
  double delay_us = 0;  ///< For how long its computing kept each other rank waiting, on average.
};

struct Replay {
  double measured_us = 0;
  double replayed_us = 0;  ///< With no change, on the machine that was traced or else on this one.
  /// Or from a named one. The difference between those two times then corrects all others.
  bool is_from_this_machine = false;
  double priced_share = 1;
  std::int64_t events = 0;

  double total_us = 0;  ///< Before the change.
  double run_us = 0;    ///< After it, with a 90% interval.
  double run_low_us = 0;
  double run_high_us = 0;
  double speedup_low = 1;
  double speedup_high = 1;
  std::optional<RunRatio> against;

  // The rest is of the run after the change.
  CriticalPath path;
  std::vector<LateRank> late_ranks;  ///< The worst first.
  double latency_us = 0;             ///< Of an empty message between nodes.
  ToleratedFactors latency_factors;
  ToleratedFactors byte_time_factors;
  bool are_tolerances_replayed = false;  ///< Otherwise they are upper limits.
  std::string timeline;
  std::string goal;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

/// A machine, and what is asked of it.
struct ReplaySide {
  const Machine& machine;
  const Scenario& scenario;
  ReplayOptions options;
};

/// Replays the trace before and after the scenario, and on the `other` side if there is one.
Replay replay(const Trace& trace, const ReplaySide& side, const ReplaySide* other = nullptr);

}  // namespace collcast
