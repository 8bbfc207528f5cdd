#include "collectives/forecast/forecaster.hpp"

#include <fmt/format.h>

#include <cmath>

#include "collectives/algorithms/defaults.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/floor.hpp"
#include "collectives/forecast/interval.hpp"
#include "collectives/plan/planned_schedule.hpp"
#include "models/gpu.hpp"

namespace collcast {
namespace {

Breakdown break_down(const Physics& physics, Model model, const Timing& timing,
                     Statistic statistic) {
  Breakdown parts;
  for (const Sensitivity& each : timing.sensitivities) {
    const double weight = each.weight(statistic);
    if (weight == 0) continue;
    const double cost_us = term_us(physics, model, each.term);
    const TermKind kind = each.term.kind;
    if (each.term.contended || kind == TermKind::receive_gap) {
      parts.contention_us += weight * cost_us;
    } else if (kind == TermKind::reduce || kind == TermKind::copy || kind == TermKind::compute ||
               kind == TermKind::first_touch) {
      parts.reduction_us += weight * cost_us;
    } else {
      Term empty = each.term;
      empty.bytes = 0;
      const double fixed_us = std::min(cost_us, term_us(physics, model, empty));
      parts.latency_us += weight * fixed_us;
      parts.transfer_us += weight * (cost_us - fixed_us);
    }
  }
  return parts;
}

/// Ranks fill one socket before the next. Beyond the cores, or if those are unknown, they are
/// spread.
Rank usual_ranks_per_socket(const Node& node, const Layout& layout) {
  return std::max(static_cast<Rank>(ceil_div(layout.ranks_per_node, node.sockets)),
                  node.cores_per_socket.value_or(0));
}

Problem problem_on(const Physics& physics, const Library& library, const Request& request) {
  Problem problem =
      under(library, {.collective = request.collective,
                      .layout = {request.ranks, request.ppn, request.ranks_per_socket.value_or(0),
                                 request.placement},
                      .op = request.op,
                      .root = request.root});
  problem.layout.groups = request.groups;
  problem.segment_bytes = request.segment_bytes;
  problem.fanout = request.fanout;
  problem.protocol = request.protocol;
  problem.gpus = gpus_for(physics, problem);
  problem.set_bytes(request.bytes, request.datatype);
  problem.check();
  Layout& layout = problem.layout;
  layout.ranks_per_node = std::min(layout.ranks_per_node, layout.ranks);
  if (const Bytes gpus = Bytes{layout.groups} * layout.ranks_per_node;
      problem.gpus && layout.groups > 1 && gpus > problem.gpus->design.per_node)
    throw Error(
        fmt::format("{} groups with {} GPUs each on a node need {} there, and a node has {}",
                    layout.groups, layout.ranks_per_node, gpus, problem.gpus->design.per_node));
  if (!request.ranks_per_socket)
    layout.ranks_per_socket = usual_ranks_per_socket(physics.node, layout);
  return problem;
}

}  // namespace

Forecaster::Forecaster(const Machine& machine, std::optional<Model> model)
    : machine_(machine), model_(model ? *model : machine.best_model()), timed_(machine) {
  if (!machine.has(model_)) {
    throw Error("this machine has no " + name_of(model_) + " model; use " +
                name_of(machine.best_model()));
  }
  const Physics* const then = machine.evidence.physics.get();
  if (model_ == Model::sendrecv && then != nullptr && then->has(model_) && *then != machine)
    timed_physics_ = then;
}

Problem Forecaster::problem_for(const Request& request) const {
  return problem_on(machine_, request.library.value_or(timed_.library()), request);
}

WhatRuns Forecaster::what_runs(const Problem& problem, const Choice& choice) const {
  WhatRuns runs = collcast::what_runs(machine_, timed_,
                                      choice.is_planned ? as_planned(problem) : problem, choice);
  runs.schedule.problem.layout.groups = problem.layout.groups;
  return runs;
}

std::optional<PricedCall> Forecaster::price(const Problem& call, const Choice& wanted,
                                            const Effort& effort) const {
  const Problem problem = wanted.is_planned ? as_planned(call) : call;
  Choice choice = timed_.resolved(problem, wanted);
  WhatRuns runs = what_runs(problem, choice);
  std::optional<Timing> timing = evaluate(machine_, model_, runs.schedule, effort);
  if (!timing) return std::nullopt;
  return PricedCall{problem, std::move(choice), std::move(runs), std::move(*timing), effort};
}

std::optional<Forecast> Forecaster::forecast(const Problem& problem, const Choice& choice,
                                             Statistic statistic, const Effort& effort) const {
  const std::optional<PricedCall> call = price(problem, choice, effort);
  return call ? std::optional(forecast(*call, statistic)) : std::nullopt;
}

double Forecaster::time_us(const Problem& problem, const Choice& choice) const {
  const std::optional<Forecast> result = forecast(problem, choice);
  return result ? result->time_us : never_us;
}

std::optional<PricedCall> Forecaster::as_timed(const PricedCall& call, const Choice& choice) const {
  // Timings are of one group alone, so more groups are a change like any other.
  if ((timed_physics_ == nullptr && call.problem.layout.groups == 1) ||
      timed_.of(call.problem.collective) == nullptr ||
      (choice.entry == nullptr && !call.runs.only_resembles))
    return std::nullopt;
  const Physics& physics = timed_physics_ == nullptr ? machine_ : *timed_physics_;
  Problem problem = call.problem;
  problem.layout.groups = 1;
  problem.gpus = gpus_for(physics, problem);
  if (Layout& layout = problem.layout;
      layout.ranks_per_socket == usual_ranks_per_socket(machine_.node, layout))
    layout.ranks_per_socket = usual_ranks_per_socket(physics.node, layout);
  try {
    WhatRuns runs = collcast::what_runs(physics, timed_, problem, choice);
    if (!runs.note.empty() && call.runs.note.empty()) return std::nullopt;
    std::optional<Timing> timing =
        evaluate(physics, model_, runs.schedule, {call.effort.simulated, call.effort.swept, false});
    if (!timing) return std::nullopt;
    return PricedCall{std::move(problem), choice, std::move(runs), std::move(*timing)};
  } catch (const Error&) {
    // That machine had no such switches, or too few nodes. So this call was never timed there.
    return std::nullopt;
  }
}

double Forecaster::corrected_us(const PricedCall& call, const Choice& choice,
                                const Assessment& assessment, Statistic statistic) const {
  const Timing& timing = call.timing;
  const double physics_us = timing.time_us(statistic);
  const double time_us = physics_us * std::exp(assessment.log_correction);
  // The engine itself keeps to the floor.
  if (time_us >= physics_us) return time_us;
  const Problem& problem = call.problem;
  const bool may_offload = call.runs.only_resembles || problem.gpus ||
                           (choice.entry != nullptr && choice.entry->is(Algorithm::in_network));
  // Some ranks leave before the slowest, as early as the physics says.
  double floor_us = floor_of_any_algorithm_us(machine_, model_, problem, may_offload) * physics_us /
                    timing.slowest_us;
  // Timings can show that a library does better than our schedule could. Near them that is
  // believed, and far from them only as much as all of them show.
  const AnchoredChoice* const timings = timed_.of(problem, choice);
  const std::optional<Anchoring>& anchoring = assessment.error->anchoring;
  double shown_us = physics_us;
  if (anchoring && anchoring->slowest_own_log_ratio) {
    shown_us *= std::exp(
        std::lerp(assessment.log_correction, *anchoring->slowest_own_log_ratio,
                  std::min(1.0, assessment.doublings_beyond / prior::reach_below_a_floor)));
  }
  if (shown_us > time_us && !may_offload && call.effort.sensitivities) {
    const std::optional<Timing> bare =
        evaluate(bare_links(machine_, model_), Model::sendrecv, call.runs.schedule,
                 {call.effort.simulated, call.effort.swept, false});
    if (bare) floor_us = std::max(floor_us, std::min(shown_us, bare->time_us(statistic)));
  }
  if (timings != nullptr && time_us < floor_us) {
    floor_us *= share_of_floor_shown(timed_physics_ == nullptr ? machine_ : *timed_physics_,
                                     *timed_.of(problem.collective), *timings, may_offload,
                                     timing.mean_us / timing.slowest_us);
  }
  return std::clamp(floor_us, time_us, physics_us);
}

Forecast Forecaster::forecast(const PricedCall& call, Statistic statistic) const {
  const Problem& problem = call.problem;
  const Schedule& schedule = call.runs.schedule;
  const Choice choice = timed_.speaking_for(problem, call.choice, schedule);
  const std::optional<PricedCall> before = as_timed(call, choice);
  const PricedCall& then = before ? *before : call;
  std::optional<Anchoring> anchoring;
  if (model_ == Model::sendrecv) {
    const std::optional<MeasuredRange>& range = machine_.evidence.measured;
    anchoring = anchor(timed_, then.problem, choice, then.runs.schedule, statistic,
                       range ? range->largest_bytes : max_bytes);
  }
  Assessment assessment =
      assess(machine_, model_, {schedule, call.timing, statistic, then.timing.time_us(statistic)},
             std::move(anchoring));

  const double physics_us = call.timing.time_us(statistic);
  const double time_us = corrected_us(call, choice, assessment, statistic);

  const bool is_timed = timed_.of(problem, call.choice) != nullptr;
  const bool is_unknown_default =
      is_timed && call.choice.is_default() &&
      (machine_.library.empty() || !knows_default(problem.library, problem.collective));
  Forecast result{
      .algorithm = call.choice.name(),
      .effective_algorithm = call.runs.only_resembles ? choice.algorithm : schedule.algorithm,
      .time_us = time_us,
      .low_us = time_us / assessment.lower_factor,
      .high_us = time_us * assessment.upper_factor,
      .breakdown = break_down(machine_, model_, call.timing, statistic),
      .method = call.timing.method,
      .in_library = is_timed || library_can_run(call.choice, problem.library),
      .note = call.runs.note,
      .assumed = std::move(assessment.assumed),
      .basis = assessment.basis,
      .doublings_beyond = assessment.doublings_beyond,
      .timings_alone = call.runs.only_resembles || is_unknown_default,
      .error = std::move(assessment.error)};
  if (schedule.channels) result.protocol = schedule.channels->protocol;
  result.breakdown.correction_us = time_us - physics_us;
  return result;
}

Library library_of(const Machine& machine) { return TimedChoices(machine).library(); }

Problem problem_for(const Machine& machine, const Request& request) {
  return problem_on(machine, request.library ? *request.library : library_of(machine), request);
}

bool library_can_run(const Choice& choice, const Library& library) {
  const Algorithm* const entry = choice.entry;
  return entry == nullptr || choice.is_default() || entry->collective == Collective::pingpong ||
         entry->is(Algorithm::in_network) || entry->name_in(library) != nullptr;
}

std::size_t farthest_known_level(const Physics& physics) {
  const auto is_known = [&](std::size_t level) {
    return !physics.provenance.is_assumed(physics.levels[level].name + ".one_way");
  };
  for (const char* name : {inter_node, inter_socket, intra_socket}) {
    if (const auto level = physics.find_level(name); level && is_known(*level)) return *level;
  }
  for (std::size_t level = 0; level < physics.levels.size(); ++level) {
    if (is_known(level)) return level;
  }
  return physics.level_or_nearest(inter_node);
}

std::string estimate_warning(const std::vector<std::string>& algorithms) {
  return "too large to simulate whole, so estimated from a sample of its nodes and steps: " +
         join(algorithms, ", ");
}

}  // namespace collcast
