#include "collectives/plan/planned_schedule.hpp"

#include <limits>

#include "collectives/algorithms/uneven.hpp"
#include "collectives/libraries/implementation.hpp"

namespace collcast {
namespace {

/// MPI counts the bytes of a message or a packed buffer in an `int`.
constexpr Bytes largest_planned_buffer = std::numeric_limits<int>::max();
/// A leader holds the data of its team a few times over.
constexpr Bytes largest_share_of_a_leader = 128 * mebibyte;

std::vector<std::string> algorithms_for_form(PlannedCall call) {
  std::vector<std::string> names;
  if (call.form == PlannedCall::Form::uneven) {
    for (const UnevenAlgorithm each : algorithms_of(
             call.collective == Collective::alltoall ? Uneven::alltoallv : Uneven::allgatherv))
      names.push_back(name_of(each));
    return names;
  }
  for (const Implementation* const library : implementations()) {
    for (const Implementation::Control& control : library->nonblocking_controls()) {
      if (control.collective == call.collective) add_once(names, std::string(control.ours));
    }
  }
  return names;
}

/// Its phases are known to be sound only once they have been built.
void require_sound_phases(const Choice& choice, Collective collective) {
  for (const std::string& phase : choice.phases) {
    const Algorithm* const entry = find_algorithm(collective, phase);
    if (const auto objection = entry == nullptr ? std::nullopt : objection_to_planning(*entry))
      throw Error(*objection);
    if (entry != nullptr && entry->is(Algorithm::composed))
      throw Error(entry->name + " has phases itself, so it cannot be one");
  }
  const Rank nodes = 2 * std::max(4, choice.fanout.value_or(0));
  build_schedule(under({}, {collective, {2 * nodes, 2}, 2 * Elements{nodes}}), choice);
}

}  // namespace

std::string describe(PassedOn reason) {
  constexpr std::array reasons = {
      "the plan has no rule for it",
      "its rule names the default",
      "its communicator joins two groups or two jobs",
      "a rank has a GPU runtime loaded, so a buffer may be on a GPU",
      "a rank runs with MPI_THREAD_MULTIPLE, and the library's controls are shared by all threads",
      "its operation does not commute, and the algorithm would change the order",
      "its operation is the program's own",
      "it is above a plan's limits of size",
      "it has too few elements",
      "its blocks differ in length",
      "it is in place",
      "this MPI library has no control for that algorithm",
      "too many communicators are in use",
      "its arguments are not valid"};
  return reasons.at(static_cast<std::size_t>(reason));
}

std::optional<std::string> objection_to_planning(const Algorithm& entry) {
  if (entry.is(Algorithm::in_network))
    return entry.name + " needs reducing switches, which a plan cannot reach";
  if (entry.is(Algorithm::two_ranks))
    return entry.name + " runs on 2 ranks only, so a plan does not take it";
  if (entry.is(Algorithm::rounds_apart))
    return entry.name +
           " can give the ranks sums that differ in their last bits, which MPI forbids";
  return std::nullopt;
}

Choice planned_choice(PlannedCall call, const Choice& choice) {
  Choice resolved = choice.resolved(call.collective);
  if (resolved.is_default()) return Choice{}.resolved(call.collective);
  resolved.is_planned = call.form != PlannedCall::Form::nonblocking;
  if (const auto objection = objection_to_planning(*resolved.entry)) throw Error(*objection);
  if (!resolved.phases.empty()) require_sound_phases(resolved, call.collective);
  if (call.form == PlannedCall::Form::blocking) return resolved;
  const std::vector<std::string> names = algorithms_for_form(call);
  if (std::ranges::count(names, resolved.algorithm) == 0)
    throw unknown_name(call.name() + " algorithm", choice.algorithm, names);
  return resolved;
}

Problem as_planned(Problem problem) {
  problem.library = {};
  problem.layout.placement = Placement::block;
  problem.rules = nullptr;
  return problem;
}

bool is_within_plan_limits(const Schedule& schedule) {
  const Bytes buffer = schedule.problem.buffer_count() * width_of(schedule.problem.datatype);
  constexpr Bytes most_segments = 1 << 18;
  const Bytes segment = schedule.problem.segment_bytes;
  return buffer <= largest_planned_buffer && (segment == 0 || buffer / segment <= most_segments) &&
         (!schedule.pairs || schedule.pairs->rows_held == 1 ||
          buffer * schedule.pairs->rows_held <= largest_share_of_a_leader);
}

std::variant<Schedule, PassedOn> planned_schedule(Call call, const Seating& seating,
                                                  const Choice& choice) {
  if (choice.is_default()) return PassedOn::by_rule;
  if (!call.commutes() && !(choice.entry->is(Algorithm::keeps_order) && seating.is_in_order))
    return PassedOn::order;
  if (call.bytes() > largest_planned_buffer) return PassedOn::too_large;
  if (call.count == 0 && call.collective != Collective::barrier) return PassedOn::too_short;
  call.layout = seating.layout;
  call.root = seating.seat_of.at(static_cast<std::size_t>(call.root));
  Schedule schedule = build_schedule(as_planned({call}), choice);
  if (!is_within_plan_limits(schedule)) return PassedOn::too_large;
  return schedule;
}

// The libraries test nothing before they run a forced algorithm.
std::optional<PassedOn> objection_to_steering(const Call& call) {
  if (!is_reduction(call.collective)) return std::nullopt;
  if (call.op >= Op::user) return PassedOn::own_operation;
  return call.count < call.ranks() ? std::optional(PassedOn::too_short) : std::nullopt;
}

}  // namespace collcast
