// What a request means on one machine: its problem, its choice and the schedule that would run.
#include "collectives/algorithms/defaults.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/anchoring.hpp"
#include "collectives/forecast/predict.hpp"

namespace collcast {
namespace {

Plan plan_stand_in(const Problem& problem, const Choice& choice, const AnchoredChoice& timed) {
  const std::string& stand_in = stand_in_for(problem, timed);
  return {stand_in_schedule(problem, timed),
          (choice.entry == nullptr ? "no schedule; scaled like "
                                   : "unlike its schedule; scaled like ") +
              stand_in,
          true};
}

Plan plan_default(const Machine& machine, const Problem& problem, const Choice& choice) {
  if (const AnchoredChoice* const timed = timings_of(machine, problem, choice);
      timed != nullptr && !timed->stand_ins.empty())
    return plan_stand_in(problem, choice, *timed);
  const InferredDefault* inferred = nullptr;
  for (const InferredDefault& each : machine.inferred_defaults) {
    if (each.collective == problem.collective && each.from_bytes <= problem.bytes())
      inferred = &each;
  }
  if (inferred == nullptr || !problem.commutes() || problem.library != library_of(machine))
    return {build_schedule(problem, choice)};
  return {build_inferred(problem, inferred->algorithm), "inferred from the timings"};
}

Plan plan_offload(const Machine& machine, const Problem& problem, const Choice& choice) {
  if (!machine.in_network)
    throw Error(choice.algorithm + " needs reducing switches; add some with --in-network PRESET");
  const auto obstacle = offload_obstacle(*machine.in_network, problem.collective, problem.bytes(),
                                         problem.layout.nodes(), problem.datatype, problem.op);
  if (!obstacle) return {build_schedule(problem, choice)};
  Plan plan = plan_default(machine, problem, Choice{}.resolved(problem.collective));
  plan.note = "not offloaded: " + *obstacle;
  return plan;
}

}  // namespace

Library library_of(const Machine& machine) {
  return machine.library.empty() ? Library{} : recognise_library(machine.library);
}

Model model_for(const Machine& machine, std::optional<Model> wanted) {
  if (!wanted) return machine.best_model();
  if (machine.has(*wanted)) return *wanted;
  throw Error("this machine has no " + name_of(*wanted) + " model; use " +
              name_of(machine.best_model()));
}

Problem problem_for(const Machine& machine, const Request& request) {
  Problem problem{.collective = request.collective,
                  .layout = {request.ranks, request.ppn, request.ranks_per_socket.value_or(0),
                             request.placement},
                  .op = request.op,
                  .root = request.root,
                  .segment_bytes = request.segment_bytes,
                  .fanout = request.fanout,
                  .library = request.library ? *request.library : library_of(machine)};
  problem.protocol = request.protocol;
  problem.gpus = gpus_for(machine, problem);
  problem.set_bytes(request.bytes, request.datatype);
  problem.check();
  Layout& layout = problem.layout;
  layout.ranks_per_node = std::min(layout.ranks_per_node, layout.ranks);
  if (!request.ranks_per_socket) {
    // Ranks fill one socket before the next; beyond the cores, or if those are unknown, they are
    // spread.
    const auto spread = static_cast<Rank>(ceil_div(layout.ranks_per_node, machine.node.sockets));
    layout.ranks_per_socket = std::max(spread, machine.node.cores_per_socket.value_or(0));
  }
  return problem;
}

std::size_t farthest_known_level(const Machine& machine) {
  const auto is_known = [&](std::size_t level) {
    return !machine.trust.is_assumed(machine.levels[level].name + ".one_way");
  };
  for (const char* name : {inter_node, inter_socket, intra_socket}) {
    if (const auto level = machine.find_level(name); level && is_known(*level)) return *level;
  }
  for (std::size_t level = 0; level < machine.levels.size(); ++level) {
    if (is_known(level)) return level;
  }
  return machine.level_or_nearest(inter_node);
}

std::vector<Choice> unscheduled_choices(const Machine& machine, Collective collective) {
  std::vector<Choice> choices;
  const AnchoredCollective* const anchors = anchors_of(machine, collective);
  if (anchors == nullptr) return choices;
  for (const AnchoredChoice& each : anchors->choices) {
    if (!each.stand_ins.empty() &&
        find_algorithm(collective, each.algorithm, library_of(machine)) == nullptr)
      choices.push_back({each.algorithm, 0, std::nullopt, find_named<Protocol>(each.protocol)});
  }
  return choices;
}

Choice choice_for(const Machine& machine, const Problem& problem, std::string_view algorithm) {
  if (find_algorithm(problem.collective, algorithm, problem.library) == nullptr) {
    for (const Choice& choice : unscheduled_choices(machine, problem.collective)) {
      if (name_key(choice.algorithm) == name_key(algorithm)) return choice;
    }
  }
  return resolve_choice(problem, algorithm);
}

Choice resolved_on(const Machine& machine, const Problem& problem, const Choice& choice) {
  if (choice.entry == nullptr) {
    for (const Choice& each : unscheduled_choices(machine, problem.collective)) {
      if (each.algorithm == choice.algorithm) return choice;
    }
  }
  return choice.resolved(problem.collective, problem.library);
}

Plan plan_choice(const Machine& machine, const Problem& problem, const Choice& wanted) {
  const Choice choice = resolved_on(machine, problem, wanted);
  if (choice.is_default() && !problem.gpus) return plan_default(machine, problem, choice);
  const AnchoredChoice* const timed = timings_of(machine, problem, choice);
  if (timed != nullptr && !timed->stand_ins.empty()) return plan_stand_in(problem, choice, *timed);
  if (choice.entry == nullptr) throw Error(choice.text() + " has no schedule, and was not timed");
  if (problem.gpus) return {build_schedule(problem, choice)};
  if (choice.entry->is(Algorithm::in_network)) return plan_offload(machine, problem, choice);
  return {build_schedule(problem, choice)};
}

Plan plan_for(const Machine& machine, const Problem& problem, const std::string& algorithm) {
  return plan_choice(machine, problem, choice_for(machine, problem, algorithm));
}

}  // namespace collcast
