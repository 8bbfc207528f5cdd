#include "collectives/forecast/what_runs.hpp"

#include "collectives/algorithms/defaults.hpp"
#include "models/in_network.hpp"

namespace collcast {

TimedChoices::TimedChoices(const Machine& machine)
    : anchors_(machine.evidence.anchors.get()),
      library_(machine.library.empty() ? Library{} : recognise_library(machine.library)) {}

const AnchoredCollective* TimedChoices::of(Collective collective) const {
  return anchors_ == nullptr ? nullptr : anchors_->find(collective);
}

const AnchoredChoice* TimedChoices::of(const Problem& problem, const Choice& choice) const {
  const AnchoredCollective* const anchors = of(problem.collective);
  if (anchors == nullptr) return nullptr;
  const std::string name = choice.name();
  const std::string protocol = choice.protocol ? name_of(*choice.protocol) : "";
  // An option that the algorithm does not take makes no other choice of it.
  const auto matches = [&](const AnchoredChoice& each) {
    return each.algorithm == name && each.protocol == protocol &&
           (choice.entry == nullptr || ((each.segment_bytes == choice.segment_bytes ||
                                         !choice.entry->is(Algorithm::segments)) &&
                                        (each.fanout.value_or(choice.entry->usual_fanout()) ==
                                             choice.fanout.value_or(choice.entry->usual_fanout()) ||
                                         !choice.entry->is(Algorithm::fans_out))));
  };
  const auto found = std::ranges::find_if(anchors->choices, matches);
  if (found == anchors->choices.end()) return nullptr;
  if (choice.entry == nullptr) return &*found;
  // Versions share their algorithms, but not their defaults.
  const bool is_same = choice.is_default() ? problem.library == library_ && problem.rules == nullptr
                                           : problem.library.family == library_.family;
  return is_same ? &*found : nullptr;
}

std::vector<Choice> TimedChoices::unscheduled(Collective collective) const {
  std::vector<Choice> choices;
  const AnchoredCollective* const anchors = of(collective);
  if (anchors == nullptr) return choices;
  for (const AnchoredChoice& each : anchors->choices) {
    if (each.only_resembles() && find_algorithm(collective, each.algorithm, library_) == nullptr)
      choices.push_back({each.algorithm, 0, std::nullopt, find_named<Protocol>(each.protocol)});
  }
  return choices;
}

std::vector<std::pair<Choice, Choice>> TimedChoices::twins(Collective collective) const {
  std::vector<std::pair<Choice, Choice>> pairs;
  for (const Choice& timed : unscheduled(collective)) {
    if (std::optional<Choice> ours = published_twin(collective, timed.algorithm)) {
      ours->is_planned = true;
      pairs.emplace_back(timed, *ours);
    }
  }
  return pairs;
}

Choice TimedChoices::named(const Problem& problem, std::string_view algorithm) const {
  if (find_algorithm(problem.collective, algorithm, problem.library) == nullptr) {
    for (const Choice& choice : unscheduled(problem.collective)) {
      if (name_key(choice.algorithm) == name_key(algorithm)) return choice;
    }
  }
  return resolve_choice(problem, algorithm);
}

Choice TimedChoices::resolved(const Problem& problem, const Choice& choice) const {
  if (choice.entry == nullptr && !choice.is_default()) {
    for (const Choice& each : unscheduled(problem.collective)) {
      if (each.algorithm == choice.algorithm) return choice;
    }
  }
  return choice.resolved(problem.collective, problem.library);
}

Choice TimedChoices::speaking_for(const Problem& problem, const Choice& choice,
                                  const Schedule& schedule) const {
  for (const auto& [timed, ours] :
       choice.is_planned ? twins(problem.collective) : std::vector<std::pair<Choice, Choice>>()) {
    if (ours == choice) return timed;
  }
  if (anchors_ == nullptr || choice.entry == nullptr || problem.gpus ||
      schedule.algorithm == choice.algorithm || of(problem, choice) != nullptr)
    return choice;
  if (const Choice usual = resolved(problem, {});
      choice.entry->is(Algorithm::in_network) && of(problem, usual) != nullptr)
    return usual;
  const Algorithm* const runs = find_algorithm(problem.collective, schedule.algorithm);
  if (runs == nullptr || runs->is(Algorithm::composed)) return choice;
  const Choice fallback = choice_of(*runs, schedule.problem.segment_bytes, schedule.problem.fanout);
  const AnchoredChoice* const timings = of(problem, fallback);
  return timings != nullptr && timings->stand_ins.empty() ? fallback : choice;
}

namespace {

WhatRuns on_hosts(const TimedChoices& timed, const Problem& problem, const Choice& choice) {
  const AnchoredChoice* const timings = timed.of(problem, choice);
  if (timings != nullptr && timings->only_resembles()) {
    return {stand_in_schedule(problem, timings->stand_ins),
            (choice.entry == nullptr ? "no schedule; scaled like "
                                     : "unlike its schedule; scaled like ") +
                segment_for(timings->stand_ins, deciding_bytes(problem)).algorithm,
            true};
  }
  if (timings != nullptr && timings->is_identified && problem.commutes())
    return {stand_in_schedule(problem, timings->stand_ins), "inferred from the timings"};
  if (choice.entry == nullptr) throw Error(choice.text() + " has no schedule, and was not timed");
  return {build_schedule(problem, choice)};
}

}  // namespace

std::optional<int> racks_for(const Physics& physics, const Layout& layout) {
  const Rank nodes = physics.network.nodes_per_rack().value_or(0);
  return nodes >= 2 && nodes < layout.nodes() && nodes <= max_fanout ? std::optional(nodes)
                                                                     : std::nullopt;
}

WhatRuns what_runs(const Physics& physics, const TimedChoices& timed, const Problem& problem,
                   const Choice& wanted) {
  Choice choice = timed.resolved(problem, wanted);
  if (choice.entry != nullptr && choice.entry->is(Algorithm::needs_racks) && !choice.fanout)
    choice.fanout = racks_for(physics, problem.layout);
  if (problem.gpus || choice.entry == nullptr || !choice.entry->is(Algorithm::in_network))
    return on_hosts(timed, problem, choice);
  if (!physics.in_network)
    throw Error(choice.algorithm + " needs reducing switches; add some with --in-network PRESET");
  const auto obstacle = offload_obstacle(*physics.in_network, problem.collective, problem.bytes(),
                                         problem.layout.nodes(), problem.datatype, problem.op);
  if (!obstacle) return {build_schedule(problem, choice)};
  WhatRuns instead = on_hosts(timed, problem, timed.resolved(problem, {}));
  instead.note = "not offloaded: " + *obstacle;
  return instead;
}

Schedule stand_in_schedule(Problem problem, const std::vector<StandIn>& stand_ins) {
  // It lends only its shape, so the order of its operands does not matter.
  if (!problem.commutes()) problem.op = Op::user;
  const StandIn& stand_in = segment_for(stand_ins, deciding_bytes(problem));
  return build_inferred(problem, stand_in.algorithm, stand_in.fanout);
}

std::string schedule_label(const Schedule& schedule, const AnchoredChoice* timed) {
  if (timed != nullptr && timed->only_resembles())
    return timed->algorithm + " as " + schedule.algorithm;
  if (schedule.channels) return schedule.algorithm + " " + name_of(schedule.channels->protocol);
  const Bytes segment_bytes = schedule.problem.segment_bytes;
  return segment_bytes > 0 && segment_bytes < schedule.problem.bytes()
             ? schedule.algorithm + " in segments"
             : schedule.algorithm;
}

}  // namespace collcast
