#include "advice/applications/whatif.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advice/applications/run_parts.hpp"
#include "advice/applications/scenario.hpp"
#include "advice/selection/judgement.hpp"
#include "collectives/forecast/interval.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/forecast/sweep.hpp"
#include "models/notes.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

constexpr Rank most_break_even_ranks = 1 << 14;

ProfileEntry widest_of(const Profile& profile) {
  if (const std::optional<Profile::Job>& job = profile.job)
    return {.ranks = job->ranks, .ranks_per_node = job->ranks_per_node};
  return *std::ranges::max_element(profile.entries, {}, &ProfileEntry::ranks);
}

/// The profile's run on one machine, before and after a scenario.
class Study {
 public:
  Study(const Machine& machine, const Profile& profile, const Scenario& scenario, RunParts parts)
      : machine_(machine),
        changed_(changed_by(scenario, machine)),
        model_(scenario.job.model),
        profile_(profile),
        scenario_(scenario),
        parts_(std::move(parts)),
        widest_(widest_of(profile)),
        per_node_(ranks_on_a_node(widest_)),
        target_ranks_(scenario.nodes ? std::int64_t{*scenario.nodes} * per_node_ : widest_.ranks),
        now_(profile.entries.size()),
        after_(profile.entries.size()) {
    if (target_ranks_ > max_ranks)
      throw Error(fmt::format("nodes × ppn is above the limit of {} ranks", max_ranks));
    require_fitting_plan(scenario, target_layout().ranks, target_layout().nodes());
    rescale_parts();
    if (changes_links()) link_range_ = range_between(machine_, changed_);
    parallel_for(now_.size(), [&](std::size_t index) {
      now_[index] = costs_at(machine_, index, target_ranks_);
      after_[index] = changes_links() ? costs_at(changed_, index, target_ranks_) : now_[index];
    });
  }

  [[nodiscard]] WhatIf report() const {
    WhatIf result{.warnings = profile_.warnings, .assumed = profile_.assumed};
    add_new(result.warnings, extrapolations());
    add_new(result.assumed, parts_.assumed);
    if (target_ranks_ != widest_.ranks && !scenario_.scaling)
      result.assumed.emplace_back(
          "at the target size each rank computes and waits as long, and makes the same calls, as "
          "in the profile; give --scaling to change that");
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
    const std::pair ends_s =
        run_ends_s(result.total_s, parts_.speedup_interval(changes), link_range_);
    result.speedup_low = result.total_s / ends_s.second;
    result.speedup_high = result.total_s / ends_s.first;
    add_run_time(ends_s, result);
    double unmodelled_s = 0;
    for (const UnmodelledCall& call : profile_.unmodelled) unmodelled_s += call.time_s.value_or(0);
    result.priced_share = std::max(0.0, 1 - unmodelled_s / std::max(parts_.profiled_s, 1e-12));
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
    const double other_s = other.after_s();
    const auto [least_s, most_s] = run_ends_s(other_s, parts_.speedup_interval(changes),
                                              range_between(other.changed_, changed_));
    return {after_s() / other_s, least_s / other_s, most_s / other_s, other_s};
  }

 private:
  using AllCosts = std::vector<std::optional<Ways>>;

  [[nodiscard]] bool changes_links() const {
    return static_cast<const Physics&>(changed_) != machine_;
  }
  [[nodiscard]] bool is_tuned() const {
    return scenario_.tuned || scenario_.rules || scenario_.plan;
  }
  /// At the target size, where the groups share a node's ranks as before.
  [[nodiscard]] Rank ranks_on_a_node(const ProfileEntry& entry) const {
    const std::optional<Rank> all = scenario_.ranks_per_node;
    return all ? std::max(1, *all / entry.groups.value_or(1)) : entry.ranks_per_node;
  }
  [[nodiscard]] bool is_inside_a_node(const ProfileEntry& entry) const {
    return entry.ranks <= entry.ranks_per_node && widest_.ranks > widest_.ranks_per_node;
  }
  [[nodiscard]] double growth() const { return static_cast<double>(target_ranks_) / widest_.ranks; }
  [[nodiscard]] Layout target_layout() const {
    const auto ranks = static_cast<Rank>(target_ranks_);
    return {ranks, std::min(ranks, per_node_)};
  }
  [[nodiscard]] TimeRange range_between(const Machine& from, const Machine& to) const {
    if (&from == &to || (parts_.unpriced_s == 0 && !has_groups())) return {};
    const auto on = [&](const Machine& each) {
      return Forecaster(each, each.has(model_.value_or(Model::sendrecv)) ? model_ : std::nullopt);
    };
    return range_of_change(on(from), target_layout(), on(to), target_layout());
  }
  [[nodiscard]] bool has_groups() const {
    return std::ranges::any_of(profile_.entries, [&](const ProfileEntry& entry) {
      return entry.ranks > 1 && entry.ranks < widest_.ranks;
    });
  }

  /// Fits the time that has no model to the target size and to this machine.
  void rescale_parts() {
    const double work = scenario_.scaling == Scaling::strong ? 1 / growth() : 1;
    const double own_s = parts_.fixed_s - parts_.unpriced_s - parts_.start_and_files_s;
    for (CallPart& part : parts_.calls) part.waiting_s *= work;
    unpriced_range_ = parts_.origin != nullptr ? range_between(*parts_.origin, machine_)
                                               : TimeRange{1 / prior::unknown_machine_factor,
                                                           prior::unknown_machine_factor};
    // An exchange with neighbours follows a rank's work, and one with every rank grows with them.
    const double usual =
        unpriced_range_.middle() * (scenario_.scaling == Scaling::strong ? std::sqrt(work) : 1);
    unpriced_range_ = {unpriced_range_.least * std::min({work, growth(), 1.0}) / usual,
                       unpriced_range_.most * std::max({work, growth(), 1.0}) / usual};
    parts_.unpriced_s *= usual;
    parts_.fixed_s = own_s * work + parts_.unpriced_s + parts_.start_and_files_s;
  }

  /// By how much less and more the run may take than if what is not priced stayed as it is.
  [[nodiscard]] std::pair<double, double> unpriced_ends_s(const TimeRange& range) const {
    double waiting_s = 0;
    double groups_s = 0;
    for (std::size_t index = 0; index < now_.size(); ++index) {
      const CallPart& part = parts_.calls[index];
      waiting_s += part.waiting_s;
      // A profile does not say on which nodes a group's ranks are.
      if (profile_.entries[index].ranks < widest_.ranks &&
          !is_inside_a_node(profile_.entries[index]) && changes_shape())
        groups_s +=
            std::max(0.0, part.weight * (range.most * now_[index].value().usual.forecast.time_us -
                                         outcome(index).forecast.time_us));
    }
    // One rank that such a call holds up makes all others wait in the next collective.
    const double open_s =
        parts_.unpriced_s + std::min(waiting_s, parts_.unpriced_s * widest_.ranks);
    const bool overlaps = parts_.may_overlap;
    const double may_grow_s = overlaps ? parts_.fixed_s - parts_.start_and_files_s : open_s;
    const double exponent = 1 + prior::doubt_in_a_change;
    return {-std::min(open_s, may_grow_s * (1 - std::pow(range.least, exponent))),
            may_grow_s * (std::pow(range.most, exponent) - 1) + groups_s};
  }
  [[nodiscard]] bool changes_shape() const {
    const auto shape_of = [](const Machine& each) {
      return std::tie(each.network.shape, each.network.oversubscription, each.network.dragonfly,
                      each.node.nics);
    };
    return shape_of(changed_) != shape_of(machine_);
  }

  /// `speedups` are the ends of the interval from the calls that are priced.
  [[nodiscard]] std::pair<double, double> run_ends_s(double before_s,
                                                     std::pair<double, double> speedups,
                                                     const TimeRange& range) const {
    const auto [less_s, more_s] = unpriced_ends_s(range);
    return {std::clamp(before_s / speedups.second + less_s, 1e-12, after_s()),
            std::max(before_s / speedups.first + more_s, after_s())};
  }

  /// Adds the doubt about the run itself to that about the change.
  void add_run_time(std::pair<double, double> ends_s, WhatIf& result) const {
    const double unpriced_s = parts_.unpriced_s * link_range_.middle();
    double less_s = unpriced_s * (1 - unpriced_range_.least);
    double more_s = unpriced_s * (unpriced_range_.most - 1);
    for (std::size_t index = 0;
         index < now_.size() && (parts_.origin != &machine_ || growth() != 1); ++index) {
      const Forecast& call = outcome(index).forecast;
      less_s += parts_.calls[index].weight * (call.time_us - call.low_us);
      more_s += parts_.calls[index].weight * (call.high_us - call.time_us);
    }
    const double launch = std::exp(z_90 * prior::another_launch);
    result.run_s = after_s();
    result.run_low_s =
        std::max(ends_s.first - less_s, ends_s.first / prior::unknown_machine_factor) / launch;
    result.run_high_s = (ends_s.second + more_s) * launch;
  }

  [[nodiscard]] const Way& outcome(std::size_t index) const {
    return after_[index].value().under(is_tuned(), scenario_.offload);
  }
  [[nodiscard]] double after_s() const { return run_s(after_, is_tuned(), scenario_.offload); }

  [[nodiscard]] double run_s(const AllCosts& costs, bool is_tuned, bool may_offload) const {
    double seconds =
        parts_.fixed_s + (&costs == &after_ ? parts_.unpriced_s * (link_range_.middle() - 1) : 0);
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
    const Ways& now = now_[index].value();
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

  /// Entry `index` in a job of `job_ranks`; a call on part of the job keeps its share of the ranks,
  /// unless it is between two of them or inside a node.
  [[nodiscard]] Problem problem_at(std::size_t index, std::int64_t job_ranks) const {
    ProfileEntry entry = profile_.entries[index];
    if (is_inside_a_node(entry) || entry.collective == Collective::pingpong) {
      if (is_inside_a_node(entry))
        entry.ranks = entry.ranks_per_node = std::min(entry.ranks, ranks_on_a_node(entry));
      return problem_of_entry(machine_, profile_, entry, scenario_.job);
    }
    entry.ranks =
        static_cast<Rank>(std::max<std::int64_t>(1, job_ranks * entry.ranks / widest_.ranks));
    // A rank's whole buffer follows its work, and a collective's vector stays as long as it was.
    if (scenario_.scaling && is_sized_per_block(entry.collective) && entry.bytes > 0) {
      const bool is_exchange = entry.collective == Collective::alltoall;
      const int power = (scenario_.scaling == Scaling::strong ? 1 : 0) + (is_exchange ? 1 : 0);
      const Bytes unit = width_of(default_datatype(entry.bytes));
      const double bytes = static_cast<double>(entry.bytes) *
                           std::pow(static_cast<double>(job_ranks) / widest_.ranks, -power);
      entry.bytes = unit * std::llround(std::clamp<double>(bytes, unit, max_bytes) /
                                        static_cast<double>(unit));
    }
    entry.ranks_per_node = ranks_on_a_node(entry);
    return problem_of_entry(machine_, profile_, entry, scenario_.job);
  }

  [[nodiscard]] Ways costs_at(const Machine& machine, std::size_t index,
                              std::int64_t job_ranks) const {
    return {Forecaster(machine, model_), problem_at(index, job_ranks), scenario_,
            scenario_.assumed | profile_.premises_seen(profile_.entries[index].collective)};
  }

  [[nodiscard]] std::optional<Rank> break_even_nodes() const {
    const auto pays = [&](std::int64_t nodes) {
      std::vector<double> saved_s(now_.size());
      parallel_for(now_.size(), [&](std::size_t index) {
        const Ways costs = costs_at(changed_, index, nodes * per_node_);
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
  RunParts parts_;
  ProfileEntry widest_;
  Rank per_node_;
  std::int64_t target_ranks_;
  AllCosts now_;
  AllCosts after_;
  TimeRange link_range_;  ///< What the change may do to the time that is not priced.
  TimeRange
      unpriced_range_;  ///< What that time may be before the change, over what it is taken as.
};

/// The first of `candidates` is the likeliest place for the profile to have been taken.
RunParts parts_of(const Profile& profile, const Scenario& scenario,
                  const std::vector<Setting>& candidates) {
  if (profile.entries.empty() && !profile.job) {
    throw InputError({profile.source},
                     "the profile has no collective that collcast has a model for; record the "
                     "program with `profile --trace`, and give whatif the trace");
  }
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
