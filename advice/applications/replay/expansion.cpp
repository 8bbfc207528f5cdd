#include "advice/applications/replay/expansion.hpp"

#include <cmath>
#include <utility>

#include "collectives/libraries/implementation.hpp"
#include "collectives/schedule/programs.hpp"

namespace collcast {
namespace {

/// About 100 MB. Past it the routines are forgotten, and made again when they are needed.
constexpr std::size_t most_known_instructions = 1 << 21;

std::vector<PeerBytes> parts_in(const std::vector<std::int64_t>& list, Rank ranks) {
  std::vector<PeerBytes> parts;
  for (std::size_t at = 0; at < list.size(); at += 2) {
    if (list[at] >= ranks) throw Error("it names a rank that its communicator does not have");
    parts.push_back({static_cast<Rank>(list[at]), list[at + 1]});
  }
  return parts;
}

}  // namespace

Team Expander::team_of(std::uint64_t name, const std::vector<Rank>& ranks) const {
  Team team{name};
  const Layout& job = conditions_.places.layout;
  std::map<Rank, Rank> ranks_on;
  Rank per_node = 1;
  for (const Rank rank : ranks) {
    team.actors.push_back(conditions_.places.actor_of[rank]);
    per_node = std::max(per_node, ++ranks_on[job.node_of(team.actors.back())]);
  }
  if (conditions_.plan != nullptr) {
    std::vector<RankSite> sites;
    sites.reserve(ranks.size());
    for (const Rank actor : team.actors)
      sites.push_back({static_cast<std::uint64_t>(job.node_of(actor))});
    team.seating = std::make_shared<const Seating>(sites);
  }
  const auto count = static_cast<Rank>(ranks.size());
  for (const Placement placement : {Placement::block, Placement::cyclic}) {
    team.layout = {count, per_node, 0, placement};
    const auto is_with_its_leader = [&](Rank member) {
      return job.node_of(team.actors[member]) ==
             job.node_of(team.actors[team.layout.rank_at(team.layout.node_of(member), 0)]);
    };
    Rank member = 0;
    while (member < count && is_with_its_leader(member)) ++member;
    if (member == count) return team;
  }
  team.layout = {count};
  return team;
}

Problem Expander::problem_of(const Team& team, const TraceEvent& event) const {
  // Ranks agree on a new communicator's number by a short Allreduce.
  const bool agrees = event.call == TracedCall::new_communicator;
  const auto datatype = static_cast<Datatype>(event.datatype);
  return conditions_.forecaster.problem_for(
      {.collective = agrees ? Collective::allreduce : static_cast<Collective>(event.call),
       .ranks = team.layout.ranks,
       .ppn = team.layout.ranks_per_node,
       .bytes = agrees ? 4 : event.bytes,
       .library = conditions_.library,
       .datatype = agrees                                  ? Datatype::int32
                   : event.bytes % width_of(datatype) == 0 ? datatype
                                                           : Datatype::int8,
       .op = static_cast<Op>(event.op),
       .root = static_cast<Rank>(event.peer),
       .placement = team.layout.placement});
}

std::shared_ptr<const Expander::Routines> Expander::expand(const Team& team,
                                                           const TraceEvent& event) {
  const std::array key = {static_cast<std::int64_t>(team.name),
                          static_cast<std::int64_t>(event.call),
                          event.bytes,
                          event.peer,
                          event.flags,
                          event.datatype,
                          event.op};
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  if (known_instructions_ > most_known_instructions) known_.clear(), known_instructions_ = 0;
  const auto routines = std::make_shared<const Routines>(routines_of(team, event));
  for (const Launch& each : *routines) known_instructions_ += each.routine->size() + 1;
  return known_[key] = routines;
}

const Choice* Expander::planned_for(const Team& team, PlannedCall call, Bytes bytes) const {
  const PlanRule* const rule =
      team.seating && team.layout.ranks > 1
          ? conditions_.plan->rule_for(call, team.seating->as_placed, bytes)
          : nullptr;
  return rule == nullptr || rule->choices[0].is_default() ? nullptr : rule->choices.data();
}

double Expander::correction_of(const Problem& problem, const Choice& choice) const {
  const Forecaster& forecaster = conditions_.forecaster;
  if (forecaster.timed().of(problem.collective) == nullptr) return 1;
  const std::optional<Forecast> forecast = forecaster.forecast(problem, choice);
  if (!forecast || forecast->time_us <= 0) return 1;
  return std::max(0.01, std::round(100 * forecast->time_us /
                                   (forecast->time_us - forecast->breakdown.correction_us)) /
                            100);
}

Expander::Routines Expander::routines_of(const Team& team, const TraceEvent& event) {
  using Form = PlannedCall::Form;
  const Forecaster& forecaster = conditions_.forecaster;
  const Implementation& library = implementation_of(conditions_.library);
  const Problem problem = problem_of(team, event);
  const bool is_nonblocking = event.has(TraceEvent::nonblocking);
  const Choice* const planned =
      event.call == TracedCall::new_communicator
          ? nullptr
          : planned_for(team,
                        {problem.collective, is_nonblocking ? Form::nonblocking : Form::blocking},
                        problem.bytes());
  std::variant<Schedule, PassedOn> served = PassedOn::no_rule;
  if (planned != nullptr && !is_nonblocking)
    served = planned_schedule(problem, *team.seating, *planned);
  const bool is_served = std::holds_alternative<Schedule>(served);
  Schedule schedule{problem};
  double scale = 1;
  std::vector<Rank> actors = team.actors;
  if (is_served) {
    schedule = std::get<Schedule>(std::move(served));
    scale = correction_of(problem, *planned);
    replaced.insert(event.call);
    for (Rank seat = 0; seat < problem.ranks(); ++seat)
      actors[seat] = team.actors[team.seating->member_at[seat]];
  } else if (problem.ranks() > 1 && !is_nonblocking) {
    const Choice choice = conditions_.choose ? conditions_.choose(problem) : Choice{};
    schedule = forecaster.what_runs(problem, choice).schedule;
    scale = correction_of(problem, choice);
    if (!choice.is_default()) replaced.insert(event.call);
  } else if (problem.ranks() > 1 &&
             (problem.count > 0 || problem.collective == Collective::barrier)) {
    const bool is_steered =
        planned != nullptr && !objection_to_steering(problem) &&
        std::ranges::any_of(
            library.nonblocking_controls(), [&](const Implementation::Control& each) {
              return each.collective == problem.collective && each.ours == planned->algorithm;
            });
    if (is_steered) replaced.insert(event.call);
    schedule = is_steered ? build_schedule(problem, *planned)
                          : library.nonblocking_schedule(problem, event.has(TraceEvent::in_place));
  }
  while (std::ssize(actors) < schedule.endpoints()) actors.push_back(next_switch_++);
  std::optional<Pricer> switches;
  if (schedule.switches > 0)
    switches.emplace(forecaster.machine(), forecaster.model(), schedule, Tape::Mode::off);
  Routines routines;
  for (const Program& program : all_programs(schedule)) {
    const auto member = static_cast<Rank>(routines.size());
    Routine routine = routine_of(program, schedule.problem, event.call, actors, scale);
    if (member >= problem.ranks())
      std::erase_if(routine,
                    [](const Instruction& each) { return each.verb == Instruction::Verb::work; });
    for (Instruction& each : routine) {
      if (each.verb != Instruction::Verb::send ||
          std::max(actors[member], each.peer) < conditions_.places.layout.ranks)
        continue;
      const bool is_from_switch = member >= problem.ranks();
      const Passage passage = switches.value().passage(member, is_from_switch ? 0 : problem.ranks(),
                                                       each.bytes / width_of(problem.datatype),
                                                       each.duplex, Arrival::keep);
      Price price = *passage.price;
      price.transit.us = scale * (price.transit.us + passage.hops * price.hop.us);
      each.price = &switch_prices_.emplace_back(price);
    }
    routines.push_back({actors[member], std::make_shared<const Routine>(std::move(routine))});
  }
  if (!is_served) return routines;
  Routines by_member;
  for (const Rank seat : team.seating->seat_of) by_member.push_back(routines[seat]);
  return by_member;
}

std::shared_ptr<const Routine> Expander::expand_uneven(const Team& team, Rank member,
                                                       const TraceEvent& event) const {
  const Rank ranks = team.layout.ranks;
  const Library& library = conditions_.library;
  Program program;
  std::vector<Rank> actors = team.actors;
  if (event.call == TracedCall::scan) {
    program = scan_program(library, member, ranks, event.bytes);
  } else {
    UnevenParts parts{member, ranks, parts_in(event.first_list, ranks),
                      parts_in(event.second_list, ranks)};
    Bytes total_bytes = 0;
    for (const PeerBytes& part : parts.received) total_bytes += part.bytes;
    UnevenAlgorithm algorithm = UnevenAlgorithm::linear;
    if (event.call == TracedCall::allgatherv ||
        (event.call != TracedCall::neighbours && !event.has(TraceEvent::nonblocking))) {
      const auto collective = static_cast<Uneven>(static_cast<int>(event.call) -
                                                  static_cast<int>(TracedCall::alltoallv));
      algorithm = usual_algorithm(collective, library, ranks, total_bytes);
    }
    const bool gathers = event.call == TracedCall::allgatherv;
    const bool may_be_served =
        !event.has(TraceEvent::nonblocking) &&
        (gathers || (event.call == TracedCall::alltoallv && !event.has(TraceEvent::in_place)));
    const Choice* const planned =
        may_be_served ? planned_for(team,
                                    {gathers ? Collective::allgather : Collective::alltoall,
                                     PlannedCall::Form::uneven},
                                    gathers ? ceil_div(total_bytes, ranks) : 0)
                      : nullptr;
    if (planned != nullptr) algorithm = parse_named<UnevenAlgorithm>(planned->algorithm);
    if (planned != nullptr && gathers) {
      const std::vector<Rank>& seat_of = team.seating->seat_of;
      parts.rank = seat_of[member];
      for (PeerBytes& part : parts.received) part.peer = seat_of[part.peer];
      for (Rank other = 0; other < ranks; ++other) actors[seat_of[other]] = team.actors[other];
    }
    program = uneven_program(conditions_.uneven.value_or(algorithm), parts);
  }
  return std::make_shared<const Routine>(
      routine_of(program, {.datatype = Datatype::int8}, event.call, actors, 1));
}

Routine Expander::routine_of(const Program& program, const Call& call, TracedCall name,
                             const std::vector<Rank>& actors, double scale) const {
  using Type = Operation::Type;
  using Verb = Instruction::Verb;
  Routine routine;
  const Bytes width = width_of(call.datatype);
  const auto cost_us = [&](TermKind kind, Elements count) {
    return term_us(
        conditions_.forecaster.machine(), conditions_.forecaster.model(),
        {.kind = kind, .datatype = call.datatype, .op = call.op, .bytes = count * width});
  };
  const auto work = [&](double time_us) {
    if (time_us > 0)
      routine.push_back({.verb = Verb::work, .call = name, .time_us = scale * time_us});
  };
  const auto work_on = [&](TermKind kind, const Operation& operation) {
    const Elements count = operation.range.count;
    if (count == 0) return;
    const double touch_us = operation.scratch == 0
                                ? 0
                                : cost_us(TermKind::first_touch, operation.scratch) *
                                      static_cast<double>(count) /
                                      static_cast<double>(operation.scratch);
    work(touch_us + static_cast<double>(operation.pieces) * cost_us(kind, count));
  };
  if (!program.empty()) work(cost_us(TermKind::call, 0));
  std::uint32_t handles = 0;
  std::vector<std::uint32_t> open_sends;
  std::multimap<Rank, std::uint32_t> open_receives;
  for (const Operation& operation : program) {
    switch (operation.type) {
      case Type::send:
        open_sends.push_back(handles);
        routine.push_back({.verb = Verb::send,
                           .duplex = operation.duplex,
                           .call = name,
                           .peer = actors[operation.peer],
                           .handle = handles++,
                           .siblings_after = operation.siblings_after,
                           .bytes = operation.range.count * width,
                           .time_us = scale == 1 ? 0 : scale});
        break;
      case Type::receive:
        open_receives.emplace(operation.peer, handles);
        routine.push_back({.verb = Verb::receive,
                           .call = name,
                           .peer = actors[operation.peer],
                           .handle = handles++,
                           .bytes = operation.range.count * width});
        break;
      case Type::finish_sends:
        for (const std::uint32_t handle : std::exchange(open_sends, {}))
          routine.push_back({.verb = Verb::wait, .handle = handle});
        break;
      case Type::wait:
        routine.push_back(
            {.verb = Verb::wait,
             .handle = open_receives.extract(open_receives.lower_bound(operation.peer)).mapped()});
        if (is_reducing(operation.arrival)) work_on(TermKind::reduce, operation);
        break;
      case Type::compute:
        work(operation.duration_us);
        break;
      default:
        work_on(operation.type == Type::copy ? TermKind::copy : TermKind::reduce, operation);
    }
  }
  return routine;
}

}  // namespace collcast
