#include "collectives/advice/whatif.hpp"

#include <fmt/core.h>

#include <cmath>

#include "collectives/forecast/interval.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/forecast/sweep.hpp"

namespace collcast {
namespace {

constexpr Rank most_break_even_ranks = 1 << 14;

Machine with_scaled_links(Machine machine, const Scenario& scenario) {
  const double fixed = scenario.latency_scale;
  const double per_byte = 1 / scenario.bandwidth_scale;
  Level& level = machine.levels[machine.level_or_nearest(inter_node)];
  std::vector<Curve*> curves = level.sendrecv ? level.sendrecv->all() : std::vector<Curve*>();
  curves.insert(curves.end(), {&level.alpha_beta, &machine.node.link, &machine.network.link});
  for (Curve* const curve : curves) *curve = curve->scaled(fixed, per_byte);
  for (LogGpSegment& segment : level.loggp) {
    segment = {segment.from_bytes,
               segment.latency_us * (segment.latency_us > 0 ? fixed : per_byte),
               segment.overhead_us * fixed,
               segment.gap_us * fixed,
               segment.gap_per_byte_us * per_byte,
               segment.overhead_per_byte_us * per_byte};
  }
  machine.network.hop_us *= fixed;
  if (machine.in_network) {
    machine.in_network->level_us *= fixed;
    machine.in_network->link_per_byte_us *= per_byte;
  }
  return machine;
}

/// The time of one call under each way of running it.
struct CallCosts {
  double default_us = 0;
  std::pair<Choice, double> host;
  std::pair<Choice, double> offload{{}, never_us};
  std::string obstacle;

  CallCosts(const Machine& machine, Model model, const Problem& problem)
      : default_us(choice_us(machine, model, problem, {})),
        host(best_choice(machine, model, problem, {})) {
    for (const Algorithm& entry : catalogue()) {
      if (!machine.in_network || entry.collective != problem.collective ||
          !entry.is(Algorithm::in_network))
        continue;
      obstacle = plan_for(machine, problem, entry.name).note;
      const double time_us =
          obstacle.empty() ? choice_us(machine, model, problem, {entry.name}) : never_us;
      if (time_us < offload.second) offload = {{entry.name}, time_us};
    }
  }

  [[nodiscard]] std::pair<Choice, double> under(bool is_tuned, bool may_offload) const {
    const std::pair<Choice, double> on_host = is_tuned ? host : std::pair(Choice{}, default_us);
    return may_offload && offload.second < on_host.second ? offload : on_host;
  }
};

class Study {
 public:
  Study(const Machine& machine, const Profile& profile, const Scenario& scenario)
      : machine_(machine),
        changed_(with_scaled_links(machine, scenario)),
        model_(model_for(machine, scenario.job.model)),
        profile_(profile),
        scenario_(scenario),
        widest_(*std::ranges::max_element(profile.entries, {}, &ProfileEntry::ranks)),
        per_node_(scenario.ranks_per_node.value_or(widest_.ranks_per_node)) {}

  WhatIf run() {
    WhatIf result{.warnings = profile_.warnings, .assumed = profile_.assumed};
    const std::int64_t target_ranks =
        scenario_.nodes ? std::int64_t{*scenario_.nodes} * per_node_ : widest_.ranks;
    if (target_ranks > max_ranks)
      throw Error(fmt::format("nodes × ppn is above the limit of {} ranks", max_ranks));
    if (target_ranks != widest_.ranks)
      result.assumed.emplace_back(
          "at the target size each rank computes and waits as long, and makes the same calls, as "
          "in the profile");
    const double other_s = weigh_calls(result);
    std::vector<std::optional<CallCosts>> now(weights_.size());
    std::vector<std::optional<CallCosts>> changed(weights_.size());
    const bool changes_links = scenario_.bandwidth_scale != 1 || scenario_.latency_scale != 1;
    parallel_for(weights_.size(), [&](std::size_t index) {
      now[index].emplace(machine_, model_, problem_at(index, target_ranks));
      changed[index] =
          changes_links ? CallCosts(changed_, model_, problem_at(index, target_ranks)) : now[index];
    });
    const auto run_s = [&](const std::vector<std::optional<CallCosts>>& costs, bool is_tuned,
                           bool may_offload) {
      double seconds = other_s;
      for (std::size_t index = 0; index < costs.size(); ++index)
        seconds += weights_[index] * costs[index].value().under(is_tuned, may_offload).second;
      if (!std::isfinite(seconds))
        throw Error("the profile's collectives are too costly to price at this size");
      return std::max(seconds, 1e-12);
    };
    result.total_s = run_s(now, false, false);
    result.speedup = result.total_s / run_s(changed, scenario_.tuned, scenario_.offload);
    result.speedup_over_tuned_host =
        run_s(now, true, false) / run_s(changed, true, scenario_.offload);
    result.from_tuning = result.total_s / run_s(now, true, false);
    result.from_links = result.total_s / run_s(changed, false, false);
    if (scenario_.offload) {
      result.from_offload = run_s(now, true, false) / run_s(now, true, true);
      result.break_even_nodes = break_even_nodes();
    }
    for (std::size_t index = 0; index < weights_.size(); ++index) {
      CallOutcome& call = result.calls[index];
      const auto [choice, after_us] =
          changed[index].value().under(scenario_.tuned, scenario_.offload);
      const Problem problem = problem_at(index, target_ranks);
      call.entry.ranks = problem.ranks();
      call.entry.ranks_per_node = problem.layout.ranks_per_node;
      call.network_s = weights_[index] * now[index].value().default_us;
      call.share = (call.network_s + call.waiting_s) / result.total_s;
      call.after_s = weights_[index] * after_us;
      call.choice = choice;
      call.note = now[index].value().obstacle;
      for (const std::string& warning : extrapolation_warnings(machine_, problem))
        add_once(result.warnings, warning);
    }
    return result;
  }

 private:
  /// Entry `index` in a job of `job_ranks`; a call on part of the job keeps its share of the ranks.
  [[nodiscard]] Problem problem_at(std::size_t index, std::int64_t job_ranks,
                                   bool as_profiled = false) const {
    const ProfileEntry& entry = profile_.entries[index];
    Request request = scenario_.job;
    request.collective = entry.collective;
    request.bytes = entry.bytes;
    request.ranks =
        static_cast<Rank>(std::max<std::int64_t>(1, job_ranks * entry.ranks / widest_.ranks));
    request.ppn = as_profiled ? entry.ranks_per_node
                              : scenario_.ranks_per_node.value_or(entry.ranks_per_node);
    if (request.datatype && entry.bytes % width_of(*request.datatype) != 0)
      request.datatype.reset();
    return problem_for(machine_, request);
  }

  /// Splits each entry into network and waiting. Returns the seconds that no network changes.
  double weigh_calls(WhatIf& result) {
    double collectives_s = 0;
    double waiting_s = 0;
    for (std::size_t index = 0; index < profile_.entries.size(); ++index) {
      const ProfileEntry& entry = profile_.entries[index];
      const double cost_us =
          choice_us(machine_, model_, problem_at(index, widest_.ranks, true), {});
      const double modelled_s =
          entry.calls ? *entry.calls * cost_us / 1e6 : entry.time_s.value_or(0);
      const double time_s = entry.time_s.value_or(modelled_s);
      if (!entry.calls)
        add_once(result.assumed,
                 "without a count of calls, all of a collective's time is taken as network time; "
                 "any waiting in it makes the gains smaller");
      const double network_s = cost_us > 0 ? std::min(time_s, modelled_s) : 0;
      weights_.push_back(cost_us > 0 ? network_s / cost_us : 0);
      result.calls.push_back({.entry = entry, .waiting_s = time_s - network_s});
      collectives_s += time_s;
      waiting_s += time_s - network_s;
    }
    if (!profile_.total_s)
      result.assumed.emplace_back(
          "no run time is known, so the speed-ups are of the collectives alone; give --total-s");
    const double total_s = profile_.total_s.value_or(collectives_s);
    // Reports round their times to three figures.
    if (collectives_s > 1.005 * total_s) {
      throw InputError({profile_.source},
                       fmt::format("the collectives take {:.4g} s, which is {:.0f}% of the run's "
                                   "{:.4g} s; times must be means per rank, not sums",
                                   collectives_s, 100 * collectives_s / total_s, total_s));
    }
    return std::max(0.0, total_s - collectives_s) + waiting_s;
  }

  [[nodiscard]] std::optional<Rank> break_even_nodes() const {
    const auto pays = [&](std::int64_t nodes) {
      std::vector<double> saved_s(weights_.size());
      parallel_for(weights_.size(), [&](std::size_t index) {
        const CallCosts costs(changed_, model_, problem_at(index, nodes * per_node_));
        if (std::isfinite(costs.offload.second))
          saved_s[index] = weights_[index] * (costs.host.second - costs.offload.second);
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
  Model model_;
  const Profile& profile_;
  const Scenario& scenario_;
  const ProfileEntry& widest_;
  Rank per_node_;
  std::vector<double>
      weights_;  ///< Seconds of the run for each microsecond that an entry's call takes.
};

}  // namespace

WhatIf what_if(const Machine& machine, const Profile& profile, const Scenario& scenario) {
  if (profile.entries.empty())
    throw InputError({profile.source},
                     "the profile has no collective that collcast has a model for");
  if (profile.entries.size() > max_profile_entries)
    throw InputError(
        {profile.source},
        fmt::format("the profile has more entries than the limit of {}", max_profile_entries));
  return Study(machine, profile, scenario).run();
}

}  // namespace collcast
