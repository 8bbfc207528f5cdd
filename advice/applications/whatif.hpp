#pragma once

#include "advice/selection/select.hpp"
#include "models/change.hpp"
#include "models/profile.hpp"

namespace collcast {

/// How a job's work changes with its ranks: the whole problem stays, or each rank's part of it
/// does.
enum class Scaling : std::uint8_t { strong, weak };

template <>
struct Vocabulary<Scaling> {
  static constexpr std::string_view what = "scaling";
  static constexpr auto spellings =
      std::to_array<Spelling<Scaling>>({{Scaling::strong, "strong"}, {Scaling::weak, "weak"}});
};

struct Plan;

struct Scenario {
  Request job;                 ///< Its library, model, datatype and operation.
  bool tuned = false;          ///< The best host algorithm replaces the default.
  bool offload = false;        ///< The machine's switches are used wherever they are faster.
  double bandwidth_scale = 1;  ///< Of the links between nodes.
  double latency_scale = 1;
  std::optional<Rank> nodes;  ///< A target size.
  std::optional<Rank> ranks_per_node;
  /// Where the profile was taken. Unset: on the machine asked about, if its times allow that.
  std::shared_ptr<const Machine> profiled_on;
  Premises assumed;  ///< For tuning, besides what the profile shows.
  Change change;     ///< Other NICs or another topology.
  /// Unset: at the target size each rank computes as long, and makes the same calls.
  std::optional<Scaling> scaling;
  std::shared_ptr<const SelectionTable> rules;  ///< The library loads this table.
  std::shared_ptr<const Plan> plan;             ///< The program runs under this.
};

/// One line of a profile, at the target size. Times are those of a rank, over the whole run.
struct CallOutcome {
  ProfileEntry entry;
  double share = 0;      ///< Of the run.
  double network_s = 0;  ///< From the last rank's arrival on: the only part that can shrink.
  double waiting_s = 0;  ///< For late ranks.
  double after_s = 0;    ///< What becomes of `network_s`.
  Choice choice;
  std::string note;
  double gain_low = 1;  ///< With `gain_high`, a 90% interval of `network_s` over `after_s`.
  double gain_high = 1;
  std::string evidence;  ///< What that rests on.
  double exposed_s = 0;  ///< In a training job: the time that no computing hides.
  double exposed_after_s = 0;
};

/// The run's time on one machine over that on another, with a 90% interval.
struct RunRatio {
  double value = 1;
  double low = 1;
  double high = 1;
  double other_s = 0;  ///< The run on the other, with its scenario.
};

/// A further change, and the speed-up that it would bring.
struct Upgrade {
  std::string what;
  RunRatio gain;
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
  double speedup_low = 1;  ///< With `speedup_high`, a 90% interval of `speedup`.
  double speedup_high = 1;
  std::vector<UnmodelledCall> unmodelled;  ///< The longest is first.
  std::optional<RunRatio> against;
  double run_s = 0;  ///< After the change, with a 90% interval.
  double run_low_s = 0;
  double run_high_s = 0;
  double priced_share = 1;  ///< Of the profiled run. The rest is in `unmodelled`.
  std::size_t steps = 0;    ///< Of a training job that was traced.
  std::vector<Upgrade> upgrades;
};

WhatIf what_if(const Machine& machine, const Profile& profile, const Scenario& scenario);

/// The same, set against `other` with its own scenario. Unless the profile or `profiled_on` says
/// otherwise, it is taken to be from `other`.
WhatIf what_if_against(const Machine& machine, const Profile& profile, const Scenario& scenario,
                       const Machine& other, const Scenario& other_scenario);

}  // namespace collcast
