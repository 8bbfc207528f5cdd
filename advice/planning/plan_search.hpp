#pragma once

#include "advice/tuning/tune.hpp"
#include "collectives/plan/outcomes.hpp"

namespace collcast {

/// How the search reaches the user's program. Of `Bench` it uses the clock, the runs and the
/// progress.
struct PlanBench : Bench {
  /// What became of its calls in one run. Nothing if it failed under the plan.
  std::function<std::optional<std::vector<CallOutcomes>>(const Plan&)> try_plan;
  /// Its seconds under the plan or, if that is null, untouched. Nothing if it failed under the
  /// plan.
  std::function<std::optional<double>(const Plan*)> run_under;
};

struct PlanSearch {
  Plan plan;
  /// Where `plan` has no rule only because the proof could not tell: the rules that may yet gain.
  std::vector<PlanRule> unproved;
  std::optional<ProgramTrial> proof;  ///< Nothing if there was no time for one.
  int trial_runs = 0;
  std::size_t candidates = 0;  ///< That were forecast for the program's calls.
  std::size_t timed = 0;
  std::vector<std::string> warnings;
};

/// Tries the few best algorithms on the program's own calls, and then proves the gain in paired
/// runs if the budget allows. A `profile` only aims the first run better.
PlanSearch search_plan(const Machine& machine, const Layout& job, const SelectOptions& selection,
                       const Profile* profile, const PlanBench& bench);

}  // namespace collcast
