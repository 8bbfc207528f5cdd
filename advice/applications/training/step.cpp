#include "advice/applications/training/step.hpp"

#include <fmt/format.h>

#include <numeric>

#include "advice/applications/run_parts.hpp"
#include "advice/applications/scenario.hpp"
#include "advice/applications/training/overlap.hpp"
#include "advice/selection/judgement.hpp"
#include "collectives/forecast/parallel.hpp"
#include "models/files/text_file.hpp"
#include "models/gpu.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

double sum_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end());
}

/// What becomes of one kind of call.
struct KindChange {
  ProfileEntry entry;
  Ratio gain;
  Way way;
};

/// What becomes of a step.
struct StepChange {
  std::vector<KindChange> kinds;
  std::vector<double> delays_us;    ///< Of each call.
  std::array<double, 3> step_us{};  ///< At its least, as expected, and at its most.
};

/// One over the other. What puts one out puts the other out alike.
RunRatio ratio_of_steps(const StepChange& one, const StepChange& other) {
  std::array<double, 3> ratios{};
  std::ranges::transform(one.step_us, other.step_us, ratios.begin(), std::divides());
  return {ratios[1], std::ranges::min(ratios), std::ranges::max(ratios), other.step_us[1] / 1e6};
}

class StepStudy {
 public:
  StepStudy(const TrainingTrace& trace, const Machine& origin, const Scenario& scenario)
      : trace_(trace), origin_(origin), overlap_(trace) {
    const Rank built_in = origin.node.gpu ? origin.node.gpu->design.per_node : 1;
    // A process that sees only its own GPU cannot tell how many its node has.
    per_node_ = std::min(trace.ranks, scenario.ranks_per_node.value_or(
                                          trace.visible_gpus > 1 ? trace.visible_gpus : built_in));
    std::map<TrainingCallKind, std::size_t> places;
    for (const TrainingCall& call : trace.calls) {
      const auto [place, is_new] = places.try_emplace(call.kind, kinds_.size());
      if (is_new) kinds_.push_back({call.kind});
      kind_of_.push_back(place->second);
      kinds_[place->second].least_us = std::min(kinds_[place->second].least_us, call.least_us);
    }
    if (kinds_.size() > max_profile_entries)
      throw InputError({trace.source},
                       fmt::format("the trace has more kinds of call than the limit of {}; record "
                                   "fewer steps",
                                   max_profile_entries));
    const Forecaster forecaster(origin, scenario.job.model);
    parallel_for(kinds_.size(), [&](std::size_t index) {
      Kind& kind = kinds_[index];
      if (!kind.call.collective) return;
      kind.traced =
          Ways(forecaster, problem_of(origin, entry_of(kind.call, 1, {}), scenario), {}, {}, false)
              .usual.forecast;
    });
    for (const Period& step : trace.steps) traced_us_ += step.length_us();
  }

  [[nodiscard]] Rank gpus_per_node() const { return per_node_; }
  [[nodiscard]] Rank nodes() const { return static_cast<Rank>(ceil_div(trace_.ranks, per_node_)); }

  /// `packed` is a group whose ranks are to be neighbours.
  [[nodiscard]] StepChange under(const Machine& machine, const Scenario& scenario,
                                 std::optional<ProcessGroup> packed = std::nullopt) const {
    const Machine changed = changed_by(scenario, machine);
    const Forecaster forecaster(changed, scenario.job.model);
    const double growth = scenario.nodes ? 1.0 * *scenario.nodes / nodes() : 1;
    if (growth * trace_.ranks > max_ranks)
      throw Error(fmt::format("nodes × GPUs is above the limit of {} ranks", max_ranks));
    StepChange result{std::vector<KindChange>(kinds_.size())};
    parallel_for(kinds_.size(), [&](std::size_t index) {
      const Kind& kind = kinds_[index];
      KindChange& change = result.kinds[index] = {entry_of(kind.call, growth, packed)};
      if (!kind.call.collective) {
        const Layout job{std::max(2, trace_.ranks), per_node_};
        const TimeRange range = range_of_change(Forecaster(origin_), job, forecaster, job);
        change.gain = {1 / range.middle(), std::log(range.most / range.middle()) / z_90};
        return;
      }
      change.way = Ways(forecaster, problem_of(changed, change.entry, scenario), scenario,
                        scenario.assumed, scenario.tuned)
                       .under(scenario.tuned || scenario.rules, scenario.offload);
      const Forecast& after = change.way.forecast;
      if (!std::isfinite(after.time_us) || !std::isfinite(kind.traced.time_us))
        throw Error("the trace's collectives are too costly to price at this size");
      if (after.time_us != kind.traced.time_us && std::min(after.time_us, kind.traced.time_us) > 0)
        change.gain = ratio_across_machines(kind.traced, after);
    });
    for (const int side : {-1, 1, 0}) {
      result.delays_us = overlap_.delays_us(lengths_us(result.kinds, side), side > 0);
      result.step_us.at(side + 1) = std::max(1e-6, traced_us_ + sum_of(result.delays_us)) /
                                    static_cast<double>(trace_.steps.size());
    }
    result.step_us = {std::ranges::min(result.step_us), result.step_us[1],
                      std::ranges::max(result.step_us)};
    return result;
  }

  void describe_calls(const StepChange& before, const StepChange& after, WhatIf& result) const {
    std::vector<CallOutcome> outcomes(kinds_.size());
    const std::vector<double> before_us = lengths_us(before.kinds, 0);
    const std::vector<double> after_us = lengths_us(after.kinds, 0);
    for (std::size_t index = 0; index < kind_of_.size(); ++index) {
      CallOutcome& outcome = outcomes[kind_of_[index]];
      const double waiting_us = trace_.calls[index].time.length_us() - network_us(index, 0);
      outcome.entry.calls = outcome.entry.calls.value_or(0) + 1;
      outcome.waiting_s += waiting_us / 1e6;
      outcome.network_s += (before_us[index] - waiting_us) / 1e6;
      outcome.after_s += (after_us[index] - waiting_us) / 1e6;
      outcome.exposed_s += (overlap_.exposed_us()[index] + before.delays_us[index]) / 1e6;
      outcome.exposed_after_s += (overlap_.exposed_us()[index] + after.delays_us[index]) / 1e6;
    }
    const double all_s = before.step_us[1] * static_cast<double>(trace_.steps.size()) / 1e6;
    for (std::size_t index = 0; index < kinds_.size(); ++index) {
      CallOutcome& outcome = outcomes[index];
      const KindChange& change = after.kinds[index];
      const std::optional<double> calls = outcome.entry.calls;
      outcome.entry = change.entry;
      outcome.entry.calls = calls;
      outcome.entry.time_s = outcome.waiting_s + outcome.network_s;
      outcome.exposed_s = std::max(0.0, outcome.exposed_s);
      outcome.exposed_after_s = std::max(0.0, outcome.exposed_after_s);
      outcome.share = outcome.exposed_s / all_s;
      outcome.choice = change.way.choice;
      outcome.gain_low = change.gain.low() / before.kinds[index].gain.value;
      outcome.gain_high = change.gain.high() / before.kinds[index].gain.value;
      outcome.evidence = Judgement{.basis = change.way.forecast.basis}.evidence();
      if (kinds_[index].call.collective) {
        result.calls.push_back(std::move(outcome));
        continue;
      }
      result.unmodelled.push_back({"NCCL kernels with no size", calls, outcome.entry.time_s});
      result.priced_share = std::max(0.0, result.priced_share - outcome.share);
    }
  }

  /// Of those whose ranks are not neighbours, the one with the most exposed time.
  [[nodiscard]] std::optional<ProcessGroup> worst_spread_group(const StepChange& change) const {
    std::map<ProcessGroup, double> exposed_us;
    for (std::size_t index = 0; index < kind_of_.size(); ++index) {
      if (const ProcessGroup& group = trace_.calls[index].kind.group; group.stride > 1)
        exposed_us[group] += overlap_.exposed_us()[index] + change.delays_us[index];
    }
    if (exposed_us.empty()) return std::nullopt;
    return std::ranges::max_element(exposed_us, {}, [](const auto& each) { return each.second; })
        ->first;
  }

 private:
  struct Kind {
    TrainingCallKind call;
    double least_us = HUGE_VAL;
    Forecast traced;
  };

  [[nodiscard]] ProfileEntry entry_of(const TrainingCallKind& call, double growth,
                                      std::optional<ProcessGroup> packed) const {
    ProfileEntry entry{call.collective.value_or(Collective::pingpong), call.bytes,
                       call.group.ranks};
    entry.datatype = name_of(call.datatype);
    Bytes stride = call.group.stride;
    const Bytes span = stride * entry.ranks;
    // In one node, the replicas are the group that reaches over the whole job.
    const bool has_replicas = nodes() > 1 ? span > per_node_ : span >= trace_.ranks;
    if (has_replicas && entry.collective != Collective::pingpong) {
      entry.ranks = std::max(1, static_cast<Rank>(std::lround(entry.ranks * growth)));
      // More replicas split the same weights and gradients.
      const Bytes width = width_of(call.datatype);
      if (is_sized_per_block(entry.collective))
        entry.bytes = width * ceil_div(std::min(max_bytes / entry.ranks, call.bytes / width) *
                                           call.group.ranks,
                                       entry.ranks);
    }
    if (packed)
      stride = call.group == packed ? 1 : stride * (span <= packed->stride ? packed->ranks : 1);
    entry.ranks_per_node =
        static_cast<Rank>(std::min<Bytes>(entry.ranks, ceil_div(per_node_, stride)));
    if (entry.collective == Collective::pingpong) {
      entry.ranks_per_node = entry.ranks > entry.ranks_per_node ? 1 : 2;
      entry.ranks = 2;
    }
    const Rank most = origin_.node.gpu ? origin_.node.gpu->design.per_node : max_groups_at_once;
    entry.groups = std::max(1, std::min(per_node_, most) / entry.ranks_per_node);
    return entry;
  }

  static Problem problem_of(const Machine& machine, const ProfileEntry& entry,
                            const Scenario& scenario) {
    return problem_of_entry(machine, {.library = "NCCL"}, entry, scenario.job);
  }

  /// The part of a call's time that was not waiting: at its least (-1), as expected, or at its
  /// most.
  [[nodiscard]] double network_us(std::size_t index, int side) const {
    const TrainingCall& call = trace_.calls[index];
    const Kind& kind = kinds_[kind_of_[index]];
    if (call.has_every_rank || side > 0 || !kind.call.collective) return call.least_us;
    // The quickest of like calls had the least waiting in it, and may still have had some.
    return side == 0 ? kind.least_us : std::min(kind.least_us, kind.traced.low_us);
  }

  /// Of each call, for a step at its shortest (-1), as expected, or at its longest.
  [[nodiscard]] std::vector<double> lengths_us(const std::vector<KindChange>& changes,
                                               int side) const {
    std::vector<double> lengths;
    lengths.reserve(kind_of_.size());
    for (std::size_t index = 0; index < kind_of_.size(); ++index) {
      const Ratio& ratio = changes[kind_of_[index]].gain;
      const double gain = side == 0 ? ratio.value : side < 0 ? ratio.high() : ratio.low();
      lengths.push_back(trace_.calls[index].time.length_us() +
                        network_us(index, gain < 1 ? side : -side) * (1 / gain - 1));
    }
    return lengths;
  }

  const TrainingTrace& trace_;
  const Machine& origin_;
  Overlap overlap_;
  Rank per_node_ = 1;
  double traced_us_ = 0;
  std::vector<Kind> kinds_;
  std::vector<std::size_t> kind_of_;  ///< Each call.
};

/// What each further change would gain, on top of the scenario.
std::vector<Upgrade> upgrades_of(const StepStudy& study, const StepSide& side,
                                 const StepChange& now, const Switches& switches) {
  std::vector<Upgrade> upgrades;
  if (side.scenario.nodes.value_or(study.nodes()) == 1) return upgrades;
  const auto add = [&](const std::string& what, const auto& edit,
                       std::optional<ProcessGroup> packed = std::nullopt) {
    Scenario scenario = side.scenario;
    edit(scenario);
    upgrades.push_back({what, ratio_of_steps(now, study.under(side.machine, scenario, packed))});
  };
  if (side.scenario.change.nics.value_or(side.machine.node.nics) < study.gpus_per_node())
    add("a NIC for each GPU", [&](Scenario& each) { each.change.nics = study.gpus_per_node(); });
  add("links twice as fast", [](Scenario& each) { each.bandwidth_scale *= 2; });
  if (!side.machine.in_network) {
    add("switches that reduce (" + switches.device.name + ")", [&](Scenario& each) {
      each.change.switches = switches;
      each.offload = true;
    });
  }
  if (const std::optional<ProcessGroup> group = study.worst_spread_group(now))
    add(
        fmt::format("placing each group of {} on neighbouring GPUs", group->ranks),
        [](Scenario& /*each*/) {}, group);
  return upgrades;
}

}  // namespace

WhatIf what_if_training(const TrainingTrace& trace, const StepSide& side, const StepSide* other,
                        const Switches& switches) {
  const Scenario& scenario = side.scenario;
  const Machine& origin =
      scenario.profiled_on ? *scenario.profiled_on : (other != nullptr ? other : &side)->machine;
  const StepStudy study(trace, origin, scenario);
  const StepChange before =
      study.under(side.machine, {.job = scenario.job, .nodes = scenario.nodes});
  const StepChange after = study.under(side.machine, scenario);
  const RunRatio speedup = ratio_of_steps(before, after);
  const double launch = std::exp(z_90 * prior::another_launch);
  WhatIf result{.total_s = before.step_us[1] / 1e6,
                .speedup = speedup.value,
                .warnings = trace.warnings,
                .speedup_low = speedup.low,
                .speedup_high = speedup.high,
                .run_s = after.step_us[1] / 1e6,
                .run_low_s = after.step_us[0] / 1e6 / launch,
                .run_high_s = after.step_us[2] / 1e6 * launch,
                .steps = trace.steps.size(),
                .upgrades = upgrades_of(study, side, after, switches)};
  study.describe_calls(before, after, result);
  if (other != nullptr)
    result.against = ratio_of_steps(after, study.under(other->machine, other->scenario));
  if (!scenario.profiled_on)
    result.assumed.push_back(fmt::format(
        "the trace was taken on {}, with no change; if not, name its machine with --profiled-on",
        origin.name.empty() ? "this machine" : printable(origin.name)));
  if (!scenario.ranks_per_node)
    result.assumed.push_back(
        fmt::format("the job had {} GPUs on a node; if not, give --ppn", study.gpus_per_node()));
  if (trace.traced_ranks < trace.ranks)
    result.assumed.push_back(fmt::format(
        "{} of the {} ranks {} traced, so whatever a call took beyond the quickest of its kind is "
        "taken as waiting for other ranks; a folder with every rank's trace narrows the interval",
        trace.traced_ranks, trace.ranks, trace.traced_ranks == 1 ? "was" : "were"));
  return result;
}

}  // namespace collcast
