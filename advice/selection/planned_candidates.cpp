#include "advice/selection/planned_candidates.hpp"

#include <cmath>

#include "collectives/libraries/implementation.hpp"
#include "collectives/plan/planned_schedule.hpp"

namespace collcast {
namespace {

/// What is worth running between the leaders of nodes or racks.
std::vector<Choice> choices_between_leaders(Collective collective) {
  if (collective == Collective::allreduce)
    return {{"recursive_doubling"}, {"ring"}, {"rabenseifner"}, {"circulant"}};
  std::vector<Choice> choices = {
      {"binomial"}, {collective == Collective::bcast ? "scatter_allgather_ring" : "rabenseifner"}};
  for (const Bytes segment : {8 * kibibyte, 32 * kibibyte, 256 * kibibyte})
    choices.push_back({"pipeline", segment});
  return choices;
}

/// 1, 2, 4 and so on, each raised to a number that divides the node.
std::vector<int> groups_on_a_node(Rank per_node) {
  std::vector<int> counts;
  for (Rank groups = 1; 2 * groups <= per_node; groups *= 2) {
    while (per_node % groups != 0) ++groups;
    if (groups < per_node && groups <= max_fanout) counts.push_back(groups);
  }
  return counts;
}

std::vector<Choice> compositions_of(const Algorithm& entry, const Forecaster& forecaster,
                                    const Layout& layout) {
  std::vector<Choice> choices;
  const bool has_racks = entry.is(Algorithm::needs_racks);
  const std::optional<int> rack = racks_for(forecaster.machine(), layout);
  if (has_racks ? !rack : layout.ranks_per_node == 1 || layout.nodes() == 1) return {};
  if (entry.collective == Collective::alltoall) {
    for (const int groups : groups_on_a_node(layout.ranks_per_node)) {
      for (const char* const exchange : {"linear", "pairwise"}) {
        // One leader is `hierarchical`.
        if (groups > 1 || entry.name != "multi_leader")
          choices.push_back({.algorithm = entry.name, .fanout = groups, .phases = {exchange}});
      }
    }
    return choices;
  }
  // The library knows which node a rank is on, but not which socket.
  if (entry.name == "socket_aware") return {};
  std::vector<std::optional<int>> fanouts = {has_racks ? rack : std::nullopt};
  if (entry.name == "multi_leader") fanouts = {2, 4, 8};
  for (const Choice& between : choices_between_leaders(entry.collective)) {
    for (const std::optional<int> fanout : fanouts) {
      if (fanout && (between.algorithm == "circulant" ||
                     (!has_racks && *fanout >= 2 * layout.ranks_per_node)))
        continue;
      // A rack's nodes are as far from each other as any, so a pipeline serves within it too.
      const std::string within = has_racks && between.segment_bytes > 0 ? between.algorithm : "";
      std::vector phases = {within, between.algorithm};
      if (entry.collective == Collective::bcast) std::swap(phases[0], phases[1]);
      if (phases.back().empty()) phases.pop_back();
      choices.push_back({.algorithm = entry.name,
                         .segment_bytes = between.segment_bytes,
                         .fanout = fanout,
                         .phases = phases});
    }
  }
  return choices;
}

}  // namespace

std::vector<Choice> planned_candidates(const Forecaster& forecaster, const Problem& problem) {
  if (problem.gpus)
    throw Error("a plan serves MPI's calls on the host; for NCCL, give --format nccl");
  std::vector<Choice> choices;
  for (const Algorithm& entry : catalogue()) {
    if (entry.collective != problem.collective || entry.name == default_algorithm ||
        entry.is(Algorithm::uses_defaults) || objection_to_planning(entry) ||
        entry.objection_to(as_planned(problem)) ||
        (!problem.commutes() && problem.layout.placement != Placement::block))
      continue;
    for (const Choice& choice : entry.is(Algorithm::composed)
                                    ? compositions_of(entry, forecaster, problem.layout)
                                    : variants_of(entry)) {
      choices.push_back(choice.resolved(problem.collective));
      choices.back().is_planned = true;
    }
  }
  for (const auto& [timed, ours] : forecaster.timed().twins(problem.collective)) {
    if (std::ranges::count(choices, ours) == 0 && problem.layout.ranks_per_node > 1)
      choices.push_back(ours);
  }
  return choices;
}

std::optional<SteeredChoice> steered_choice(const Forecaster& forecaster, const Problem& problem) {
  if (problem.count == 0 || objection_to_steering(problem)) return std::nullopt;
  const Implementation& library = implementation_of(problem.library);
  // No timing is of a non-blocking call, so these are times of the physics alone.
  const auto time_us = [&](const Schedule& schedule) {
    const std::optional<Timing> timing =
        evaluate(forecaster.machine(), forecaster.model(), schedule, {.sensitivities = false});
    return timing ? timing->slowest_us : never_us;
  };
  std::pair<double, Choice> best(never_us, {});
  for (const Implementation::Control& control : library.nonblocking_controls()) {
    if (control.collective != problem.collective) continue;
    const Choice choice = Choice{std::string(control.ours)}.resolved(problem.collective);
    best = std::min(best, {time_us(build_schedule(problem, choice)), choice});
  }
  if (best.first == never_us) return std::nullopt;
  // A rule serves calls in place and others alike, for which the defaults may differ.
  const auto [least_us, most_us] =
      std::ranges::minmax({time_us(library.nonblocking_schedule(problem, false)),
                           time_us(library.nonblocking_schedule(problem, true))});
  const Ratio gain{most_us / best.first, prior::untimed_algorithm};
  constexpr double as_quick = 0.97;
  if (!std::isfinite(gain.value) || gain.low() <= 1 || least_us < as_quick * best.first)
    return std::nullopt;
  return SteeredChoice{best.second, gain};
}

}  // namespace collcast
