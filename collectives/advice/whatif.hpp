#pragma once

#include "collectives/selection/select.hpp"
#include "models/profile.hpp"

namespace collcast {

struct Scenario {
  Request job;                 ///< Its library, model, datatype and operation.
  bool tuned = false;          ///< The best host algorithm replaces the default.
  bool offload = false;        ///< The machine's switches are used wherever they are faster.
  double bandwidth_scale = 1;  ///< Of the links between nodes.
  double latency_scale = 1;
  std::optional<Rank> nodes;  ///< A target size. Each rank then computes as long as in the profile.
  std::optional<Rank> ranks_per_node;
};

/// One line of a profile, at the target size. Times are those of a rank, over the whole run.
struct CallOutcome {
  ProfileEntry entry;
  double share = 0;      ///< Of the run.
  double network_s = 0;  ///< Calls × modelled cost: the only part that can shrink.
  double waiting_s = 0;  ///< For late ranks.
  double after_s = 0;    ///< What becomes of `network_s`.
  Choice choice;
  std::string note;
};

/// Speed-ups are of the whole run.
struct WhatIf {
  double total_s = 0;
  double speedup = 1;                  ///< From everything in the scenario.
  double speedup_over_tuned_host = 1;  ///< The same, if both sides have tuned host algorithms.
  double from_tuning = 1;
  double from_links = 1;
  std::optional<double> from_offload;    ///< Over tuned host algorithms.
  std::optional<Rank> break_even_nodes;  ///< The fewest on which offloading all it can beats them.
  std::vector<CallOutcome> calls;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

WhatIf what_if(const Machine& machine, const Profile& profile, const Scenario& scenario);

}  // namespace collcast
