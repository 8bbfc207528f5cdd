#include "advice/applications/whatif.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advice/applications/run_parts.hpp"
#include "advice/selection/judgement.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/interval.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/forecast/sweep.hpp"
#include "models/change.hpp"
#include "models/notes.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

constexpr Rank most_break_even_ranks = 1 << 14;

Machine with_scaled_links(Machine machine, const Scenario& scenario) {
  Change{.latency_scale = scenario.latency_scale, .bandwidth_scale = scenario.bandwidth_scale}
      .apply_to(machine);
  return machine;
}

/// One way of running a call.
struct Way {
  Choice choice;
  Forecast forecast{.time_us = never_us};
};

/// The forecast of one call under each way of running it.
struct CallCosts {
  Way usual;
  Way host;  ///< The default, unless another of the library's algorithms is likely to beat it.
  Way offload;
  std::string obstacle;

  CallCosts(const Forecaster& forecaster, const Problem& problem, const Premises& granted) {
    const auto way_of = [&](const Choice& choice) {
      return Way{choice, forecaster.forecast(problem, choice).value_or(Way{}.forecast)};
    };
    usual = host = way_of({});
    const Choice best = Judge(forecaster, problem).best({}, granted).choice;
    if (!best.is_default()) host = way_of(best);
    for (const Algorithm& entry : algorithms_for(problem)) {
      if (!forecaster.machine().in_network || entry.collective != problem.collective ||
          !entry.is(Algorithm::in_network))
        continue;
      obstacle = problem.gpus ? entry.objection_to(problem).value_or("")
                              : forecaster.what_runs(problem, choice_of(entry)).note;
      if (!obstacle.empty()) continue;
      if (Way way = way_of(choice_of(entry)); way.forecast.time_us < offload.forecast.time_us)
        offload = std::move(way);
    }
  }

  [[nodiscard]] const Way& under(bool is_tuned, bool may_offload) const {
    const Way& on_host = is_tuned ? host : usual;
    return may_offload && offload.forecast.time_us < on_host.forecast.time_us ? offload : on_host;
  }
};

/// The profile's run on one machine, before and after a scenario.
class Study {
 public:
  Study(const Machine& machine, const Profile& profile, const Scenario& scenario,
        const RunParts& parts)
      : machine_(machine),
        changed_(with_scaled_links(machine, scenario)),
        model_(scenario.job.model),
        profile_(profile),
        scenario_(scenario),
        parts_(parts),
        widest_(*std::ranges::max_element(profile.entries, {}, &ProfileEntry::ranks)),
        per_node_(scenario.ranks_per_node.value_or(widest_.ranks_per_node)),
        target_ranks_(scenario.nodes ? std::int64_t{*scenario.nodes} * per_node_ : widest_.ranks),
        now_(profile.entries.size()),
        after_(profile.entries.size()) {
    if (target_ranks_ > max_ranks)
      throw Error(fmt::format("nodes × ppn is above the limit of {} ranks", max_ranks));
    parallel_for(now_.size(), [&](std::size_t index) {
      now_[index] = costs_at(machine_, index, target_ranks_);
      after_[index] = changes_links() ? costs_at(changed_, index, target_ranks_) : now_[index];
    });
  }

  [[nodiscard]] WhatIf report() const {
    WhatIf result{.warnings = profile_.warnings, .assumed = profile_.assumed};
    add_new(result.warnings, extrapolations());
    add_new(result.assumed, parts_.assumed);
    if (target_ranks_ != widest_.ranks)
      result.assumed.emplace_back(
          "at the target size each rank computes and waits as long, and makes the same calls, as "
          "in the profile");
    result.total_s = run_s(now_, false, false);
    result.speedup = result.total_s / after_s();
    result.speedup_over_tuned_host =
        run_s(now_, true, false) / run_s(after_, true, scenario_.offload);
    result.from_tuning = result.total_s / run_s(now_, true, false);
    result.from_links = result.total_s / run_s(after_, false, false);
    if (scenario_.offload) {
      result.from_offload = run_s(now_, true, false) / run_s(now_, true, true);
      result.break_even_nodes = break_even_nodes();
    }
    std::vector<CallChange> changes;
    for (std::size_t index = 0; index < now_.size(); ++index) {
      const Forecast& before = now_[index].value().usual.forecast;
      const Forecast& after = outcome(index).forecast;
      changes.push_back({before.time_us, changes_links() ? ratio_across_machines(before, after)
                                                         : ratio_of(before, after)});
      result.calls.push_back(describe(index, changes.back().gain, result.total_s));
    }
    std::tie(result.speedup_low, result.speedup_high) = parts_.speedup_interval(changes);
    result.unmodelled = profile_.unmodelled;
    std::ranges::stable_sort(result.unmodelled, std::greater<>(), &UnmodelledCall::time_s);
    return result;
  }

  [[nodiscard]] std::vector<std::string> extrapolations() const {
    std::vector<std::string> warnings;
    for (std::size_t index = 0; index < now_.size(); ++index)
      add_new(warnings,
              extrapolation_warnings(machine_.evidence, problem_at(index, target_ranks_)));
    return warnings;
  }

  [[nodiscard]] RunRatio against(const Study& other) const {
    std::vector<CallChange> changes;
    for (std::size_t index = 0; index < now_.size(); ++index) {
      const Forecast& theirs = other.outcome(index).forecast;
      changes.push_back({theirs.time_us, ratio_across_machines(theirs, outcome(index).forecast)});
    }
    const auto [least, most] = parts_.speedup_interval(changes);
    return {after_s() / other.after_s(), 1 / most, 1 / least, other.after_s()};
  }

 private:
  using AllCosts = std::vector<std::optional<CallCosts>>;

  [[nodiscard]] bool changes_links() const {
    return scenario_.bandwidth_scale != 1 || scenario_.latency_scale != 1;
  }
  [[nodiscard]] const Way& outcome(std::size_t index) const {
    return after_[index].value().under(scenario_.tuned, scenario_.offload);
  }
  [[nodiscard]] double after_s() const { return run_s(after_, scenario_.tuned, scenario_.offload); }

  [[nodiscard]] double run_s(const AllCosts& costs, bool is_tuned, bool may_offload) const {
    double seconds = parts_.fixed_s;
    for (std::size_t index = 0; index < costs.size(); ++index) {
      seconds += parts_.calls[index].weight *
                 costs[index].value().under(is_tuned, may_offload).forecast.time_us;
    }
    if (!std::isfinite(seconds))
      throw Error("the profile's collectives are too costly to price at this size");
    return std::max(seconds, 1e-12);
  }

  [[nodiscard]] CallOutcome describe(std::size_t index, const Ratio& gain, double total_s) const {
    const Problem problem = problem_at(index, target_ranks_);
    const CallPart& part = parts_.calls[index];
    const CallCosts& now = now_[index].value();
    const Way& after = outcome(index);
    const Judgement weaker{.basis = std::max(now.usual.forecast.basis, after.forecast.basis)};
    CallOutcome call{.entry = profile_.entries[index],
                     .network_s = part.weight * now.usual.forecast.time_us,
                     .waiting_s = part.waiting_s,
                     .after_s = part.weight * after.forecast.time_us,
                     .choice = after.choice,
                     .note = now.obstacle,
                     .gain_low = gain.low(),
                     .gain_high = gain.high(),
                     .evidence = weaker.evidence()};
    call.entry.ranks = problem.ranks();
    call.entry.ranks_per_node = problem.layout.ranks_per_node;
    call.share = (call.network_s + call.waiting_s) / total_s;
    return call;
  }

  /// Entry `index` in a job of `job_ranks`; a call on part of the job keeps its share of the ranks.
  [[nodiscard]] Problem problem_at(std::size_t index, std::int64_t job_ranks) const {
    ProfileEntry entry = profile_.entries[index];
    entry.ranks =
        static_cast<Rank>(std::max<std::int64_t>(1, job_ranks * entry.ranks / widest_.ranks));
    entry.ranks_per_node = scenario_.ranks_per_node.value_or(entry.ranks_per_node);
    return problem_of_entry(machine_, profile_, entry, scenario_.job);
  }

  [[nodiscard]] CallCosts costs_at(const Machine& machine, std::size_t index,
                                   std::int64_t job_ranks) const {
    return {Forecaster(machine, model_), problem_at(index, job_ranks),
            scenario_.assumed | profile_.premises_seen(profile_.entries[index].collective)};
  }

  [[nodiscard]] std::optional<Rank> break_even_nodes() const {
    const auto pays = [&](std::int64_t nodes) {
      std::vector<double> saved_s(now_.size());
      parallel_for(now_.size(), [&](std::size_t index) {
        const CallCosts costs = costs_at(changed_, index, nodes * per_node_);
        if (std::isfinite(costs.offload.forecast.time_us)) {
          saved_s[index] = parts_.calls[index].weight *
                           (costs.host.forecast.time_us - costs.offload.forecast.time_us);
        }
      });
      return mean_of(saved_s) > 0;
    };
    for (std::int64_t nodes = 2; nodes * per_node_ <= most_break_even_ranks; nodes *= 2) {
      if (pays(nodes)) return static_cast<Rank>(first_size_where(pays, nodes / 2, nodes, 1));
    }
    return std::nullopt;
  }

  const Machine& machine_;
  Machine changed_;
  std::optional<Model> model_;
  const Profile& profile_;
  const Scenario& scenario_;
  const RunParts& parts_;
  const ProfileEntry& widest_;
  Rank per_node_;
  std::int64_t target_ranks_;
  AllCosts now_;
  AllCosts after_;
};

/// The first of `candidates` is the likeliest place for the profile to have been taken.
RunParts parts_of(const Profile& profile, const Scenario& scenario,
                  const std::vector<Setting>& candidates) {
  if (profile.entries.empty())
    throw InputError({profile.source},
                     "the profile has no collective that collcast has a model for");
  profile.require_within_limit();
  return scenario.profiled_on ? split_run_on(profile, {*scenario.profiled_on, scenario.job})
                              : split_run(profile, candidates);
}

}  // namespace

WhatIf what_if(const Machine& machine, const Profile& profile, const Scenario& scenario) {
  const RunParts parts = parts_of(profile, scenario, {{machine, scenario.job}});
  return Study(machine, profile, scenario, parts).report();
}

WhatIf what_if_against(const Machine& machine, const Profile& profile, const Scenario& scenario,
                       const Machine& other, const Scenario& other_scenario) {
  const RunParts parts =
      parts_of(profile, scenario, {{other, other_scenario.job}, {machine, scenario.job}});
  const Study study(machine, profile, scenario, parts);
  WhatIf result = study.report();
  const Study rival(other, profile, other_scenario, parts);
  result.against = study.against(rival);
  for (const std::string& warning : rival.extrapolations()) {
    if (std::ranges::count(result.warnings, warning) == 0)
      result.warnings.push_back("on the other machine: " + warning);
  }
  return result;
}

}  // namespace collcast
