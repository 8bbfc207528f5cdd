#include "advice/applications/replay/replay.hpp"

#include <fmt/format.h>

#include <cmath>
#include <mutex>
#include <numeric>

#include "advice/applications/replay/exports.hpp"
#include "advice/applications/replay/trace_source.hpp"
#include "advice/applications/scenario.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/timing/run/run_simulation.hpp"
#include "models/files/text_file.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// The search for tolerances takes some twenty replays, so it is made only for runs this small.
constexpr std::int64_t most_messages_searched = 1'000'000;
/// A delay below this share of the run is not worth naming a rank for.
constexpr double least_late_share = 0.001;

Library library_for(const Trace& trace, const Machine& machine, const Scenario& scenario) {
  if (scenario.job.library) return *scenario.job.library;
  const bool knows_mpi = !machine.library.empty() && library_of(machine).family != Family::nccl;
  return knows_mpi               ? library_of(machine)
         : trace.library.empty() ? Library{}
                                 : recognise_library(trace.library);
}

RankPlaces places_for(const Trace& trace, const ReplaySide& side) {
  const RankPlaces traced = places_as_traced(trace);
  const Scenario& scenario = side.scenario;
  const auto ranks = static_cast<Rank>(trace.ranks.size());
  const Layout layout{
      ranks, std::min(ranks, scenario.ranks_per_node.value_or(traced.layout.ranks_per_node)), 0,
      side.options.placement.value_or(Placement::block)};
  if (scenario.scaling || (scenario.nodes && *scenario.nodes != layout.nodes())) {
    throw InputError({trace.source},
                     fmt::format("a trace is not stretched to other rank counts: this one has {} "
                                 "ranks, which fill {} nodes at {} to a node. "
                                 "For other job sizes, give whatif the profile of the same run, "
                                 "which `profile` writes with -o",
                                 ranks, layout.nodes(), layout.ranks_per_node));
  }
  return scenario.ranks_per_node || side.options.placement ? places_in(layout) : traced;
}

struct ReplayedRun : RunTiming {
  std::set<TracedCall> replaced;  ///< Collectives that ran by another algorithm than the default.
};

/// A trace on one machine, with one placement and one way of choosing algorithms.
class Replayer {
 public:
  Replayer(const TraceIndex& index, Machine machine, const Scenario& scenario, RankPlaces places,
           bool takes_advice)
      : index_(index),
        machine_(std::move(machine)),
        forecaster_(machine_, scenario.job.model),
        scenario_(scenario),
        places_(std::move(places)),
        conditions_{forecaster_, places_, library_for(index.trace, machine_, scenario)} {
    if (conditions_.library.family == Family::nccl)
      throw Error("a trace is of MPI calls, and is not replayed under NCCL");
    places_.layout.ranks_per_socket = forecaster_
                                          .problem_for({.ranks = places_.layout.ranks,
                                                        .ppn = places_.layout.ranks_per_node,
                                                        .library = conditions_.library})
                                          .layout.ranks_per_socket;
    if (takes_advice) {
      require_fitting_plan(scenario, static_cast<Rank>(index.trace.ranks.size()),
                           places_.layout.nodes());
      conditions_.plan = scenario.plan.get();
    }
    if (takes_advice && (scenario.tuned || scenario.offload || scenario.rules))
      conditions_.choose = [this](const Problem& problem) { return choose(problem); };
  }

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] const Forecaster& forecaster() const { return forecaster_; }
  [[nodiscard]] const Layout& layout() const { return places_.layout; }
  [[nodiscard]] const ReplayConditions& conditions() const { return conditions_; }
  void scale_unpriced(double factor) { conditions_.unpriced_scale = factor; }

  [[nodiscard]] bool is_like(const Replayer& other) const {
    return static_cast<const Physics&>(machine_) == other.machine_ &&
           machine_.evidence.anchors == other.machine_.evidence.anchors &&
           places_.actor_of == other.places_.actor_of &&
           layout().ranks_per_node == other.layout().ranks_per_node && !conditions_.choose &&
           !other.conditions_.choose && conditions_.plan == other.conditions_.plan;
  }

  /// The algorithms stay as they were chosen without `change`.
  [[nodiscard]] ReplayedRun run(const Change& change = {}) const {
    Machine changed = machine_;
    change.apply_to(changed);
    const Forecaster forecaster(changed, forecaster_.model());
    const ReplayConditions conditions{forecaster,
                                      places_,
                                      conditions_.library,
                                      conditions_.choose,
                                      conditions_.unpriced_scale,
                                      std::nullopt,
                                      conditions_.plan};
    TraceSource source(index_, conditions);
    RunTiming timing = simulate_run(changed, forecaster.model(), places_.layout, source);
    source.require_whole_collectives();
    return {std::move(timing), source.replaced_calls()};
  }

 private:
  Choice choose(const Problem& problem) {
    const auto key =
        std::tuple(problem.collective, problem.ranks(), problem.layout.ranks_per_node,
                   problem.layout.placement, problem.bytes(), problem.datatype, problem.op);
    const std::scoped_lock lock(lock_);
    if (const auto known = choices_.find(key); known != choices_.end()) return known->second;
    const Premises seen = index_.all_commute ? Premises{Premise::commutative} : Premises{};
    const Ways ways(forecaster_, problem, scenario_, scenario_.assumed | seen, scenario_.tuned);
    return choices_[key] = ways.under(scenario_.tuned || scenario_.rules, scenario_.offload).choice;
  }

  const TraceIndex& index_;
  Machine machine_;
  Forecaster forecaster_;
  const Scenario& scenario_;
  RankPlaces places_;
  ReplayConditions conditions_;
  std::mutex lock_;
  std::map<std::tuple<Collective, Rank, Rank, Placement, Bytes, Datatype, Op>, Choice> choices_;
};

double end_of(const RunTiming& timing) { return std::max(timing.path.end_us, 1e-3); }

/// Carries what replay gets wrong of the traced run over to other runs.
struct ReplayError {
  double measured_us = 0;
  double replayed_us = 0;
  bool is_known = false;
  CriticalPath path;  ///< Of the traced run.

  /// What is missing may be a fixed time, or a share of the whole. The part of it that falls to
  /// algorithms that are replaced goes with them.
  [[nodiscard]] double corrected_us(const ReplayedRun& run) const {
    const double time_us = end_of(run);
    if (!is_known) return time_us;
    const double scaled_us = time_us * measured_us / replayed_us;
    const double shifted_us = std::max(time_us + measured_us - replayed_us, scaled_us / 2);
    const double in_calls_us = std::accumulate(path.call_us.begin(), path.call_us.end(), 1e-9);
    double kept_share = 1;
    for (const TracedCall call : run.replaced)
      kept_share -= path.call_us.at(static_cast<std::size_t>(call)) / in_calls_us;
    return std::lerp(time_us, std::sqrt(scaled_us * shifted_us), kept_share);
  }
  /// Of the logarithm of one corrected time over another.
  [[nodiscard]] double deviation_between(double one_us, double other_us) const {
    const double log_change = std::log(one_us / other_us);
    const double log_error =
        is_known ? std::log(measured_us / replayed_us) : prior::untimed_algorithm;
    return std::hypot(prior::doubt_in_a_replayed_change * log_change, log_error * log_change);
  }
};

std::vector<LateRank> late_ranks_in(const RunTiming& timing, const Trace& trace,
                                    const RankPlaces& places) {
  std::vector<LateRank> late;
  const double others = std::max<double>(1, static_cast<double>(trace.ranks.size()) - 1);
  for (Rank rank = 0; rank < std::ssize(trace.ranks); ++rank) {
    const double delay_us = timing.delay_us[places.actor_of[rank]] / others;
    if (delay_us >= least_late_share * end_of(timing))
      late.push_back({rank, trace.ranks[rank].host, delay_us});
  }
  std::ranges::stable_sort(late, std::greater<>(), &LateRank::delay_us);
  return late;
}

void find_tolerances(const Replayer& replayer, const RunTiming& timing, bool may_replay,
                     Replay& result) {
  if (replayer.layout().nodes() == 1) return;
  result.latency_us = host_link(replayer.machine(), replayer.forecaster().model()).latency_us;
  result.are_tolerances_replayed = may_replay && timing.messages <= most_messages_searched;
  const auto& part_us = timing.path.part_us;
  parallel_for(2, [&](std::size_t axis) {
    const bool is_latency = axis == 0;
    std::function<double(double)> slowdown_at;
    if (result.are_tolerances_replayed) {
      slowdown_at = [&](double factor) {
        const Change change =
            is_latency ? Change{.latency_scale = factor} : Change{.bandwidth_scale = 1 / factor};
        return (end_of(replayer.run(change)) - end_of(timing)) / result.run_us;
      };
    }
    const double on_path_us =
        is_latency ? part_us[CriticalPath::latency]
                   : part_us[CriticalPath::bandwidth] + part_us[CriticalPath::waiting];
    (is_latency ? result.latency_factors : result.byte_time_factors) =
        tolerated_factors(on_path_us / result.run_us, slowdown_at);
  });
}

void add_notes(const TraceIndex& index, const RunTiming& timing, Replay& result) {
  using Process = TraceIndex::Process;
  constexpr double notable_share = 0.05;
  if (!result.is_from_this_machine) {
    result.assumed.push_back(fmt::format(
        "the trace is from another machine, since it was taken on {}: its computing is kept, and "
        "its calls are priced "
        "afresh; for a closer answer, name the machine that it is from with --profiled-on",
        printable(index.trace.ranks[0].host)));
  }
  if (index.mean(&Process::core_wait_us) > notable_share * index.mean(&Process::computing_us)) {
    result.warnings.push_back(
        fmt::format("the ranks had too few cores: {:.0f}% of their time between calls went to "
                    "waiting for one, and is not counted as computing",
                    100 * index.mean(&Process::core_wait_us) / index.mean(&Process::computing_us)));
  }
  if (timing.buffered_sends > 0) {
    result.warnings.push_back(
        fmt::format("{} sends end only if the library buffers them, as the traced one did; above "
                    "this machine's eager limit the program would hang",
                    timing.buffered_sends));
  }
  if (timing.unreceived_messages > 0)
    result.warnings.push_back(
        fmt::format("the program never received {} of its messages", timing.unreceived_messages));
}

bool was_traced_on(const Trace& trace, const Machine& machine) {
  return std::ranges::count(trace.ranks, machine.name, &Trace::Process::host) > 0;
}

}  // namespace

Replay replay(const Trace& trace, const ReplaySide& side, const ReplaySide* other) {
  using Process = TraceIndex::Process;
  const TraceIndex index(trace);
  const Scenario& scenario = side.scenario;
  const bool is_from_other =
      !scenario.profiled_on && other != nullptr && was_traced_on(trace, other->machine);
  const Machine& traced_on = scenario.profiled_on ? *scenario.profiled_on
                             : is_from_other      ? other->machine
                                                  : side.machine;
  const Scenario untouched{
      .job = {.model = &traced_on == &side.machine ? scenario.job.model : std::nullopt}};
  const Replayer origin(index, traced_on, untouched, places_as_traced(trace), false);
  Replayer before(index, side.machine, scenario, places_as_traced(trace), false);
  Replayer after(index, changed_by(scenario, side.machine), scenario, places_for(trace, side),
                 true);

  Replay result{.measured_us = std::max(index.most(&Process::run_us), 1e-3),
                .is_from_this_machine = scenario.profiled_on || was_traced_on(trace, traced_on),
                .events = index.events};
  result.priced_share = 1 - (index.mean(&Process::unpriced_us) + index.mean(&Process::file_us)) /
                                std::max(index.mean(&Process::run_us), 1e-3);
  const ReplayedRun as_traced = origin.run();
  result.replayed_us = end_of(as_traced);
  const ReplayError error{result.measured_us, result.replayed_us, result.is_from_this_machine,
                          as_traced.path};

  const double unpriced_us = index.most(&Process::unpriced_us);
  const auto range_between = [&](const Replayer& from, const Replayer& to) {
    return unpriced_us == 0
               ? TimeRange{}
               : range_of_change(from.forecaster(), from.layout(), to.forecaster(), to.layout());
  };
  const auto timing_of = [&](Replayer& replayer) {
    replayer.scale_unpriced(range_between(origin, replayer).middle());
    const bool is_as_traced = replayer.is_like(origin) &&
                              replayer.conditions().library == origin.conditions().library &&
                              replayer.forecaster().model() == origin.forecaster().model();
    return is_as_traced ? as_traced : replayer.run();
  };
  const ReplayedRun timing = timing_of(after);
  const double after_us = end_of(timing);
  result.run_us = error.corrected_us(timing);
  const double communication_share = 1 - timing.path.part_us[CriticalPath::computing] / after_us;
  // The ends of the run after the change, if the one on `from` is taken as known.
  const auto ends_from = [&](const Replayer& from, double from_us, double more_deviation) {
    const TimeRange range = range_between(from, after);
    const double reordering =
        after_us == from_us ? 0 : prior::order_of_messages * communication_share;
    const double factor = std::exp(
        z_90 * std::hypot(error.deviation_between(after_us, from_us), reordering, more_deviation));
    const double open_us = std::min(result.run_us, unpriced_us * after.conditions().unpriced_scale);
    return std::pair((result.run_us - open_us * (1 - range.least / range.middle())) / factor,
                     (result.run_us + open_us * (range.most / range.middle() - 1)) * factor);
  };
  std::tie(result.run_low_us, result.run_high_us) =
      ends_from(origin, result.replayed_us,
                std::hypot(prior::another_launch,
                           error.is_known ? 0 : prior::untimed_machine * communication_share));
  const ReplayedRun unchanged = after.is_like(before) ? timing : timing_of(before);
  const double before_us = end_of(unchanged);
  result.total_us = error.corrected_us(unchanged);
  const auto [low_us, high_us] = ends_from(before, before_us, 0);
  result.speedup_low = result.total_us / high_us;
  result.speedup_high = result.total_us / low_us;
  if (other != nullptr) {
    Replayer rival(index, changed_by(other->scenario, other->machine), other->scenario,
                   places_for(trace, *other), true);
    const ReplayedRun rivals = timing_of(rival);
    const double rival_us = end_of(rivals);
    const double other_us = error.corrected_us(rivals);
    const auto [least_us, most_us] = ends_from(rival, rival_us, 0);
    result.against = {result.run_us / other_us, least_us / other_us, most_us / other_us,
                      other_us / 1e6};
  }

  result.path = timing.path;
  result.late_ranks = late_ranks_in(timing, trace, after.conditions().places);
  find_tolerances(after, timing, side.options.finds_tolerances, result);
  if (side.options.writes_timeline) result.timeline = replay_timeline(index, after.conditions());
  if (side.options.writes_goal) result.goal = trace_to_goal(index, after.conditions());
  add_notes(index, timing, result);
  return result;
}

}  // namespace collcast
