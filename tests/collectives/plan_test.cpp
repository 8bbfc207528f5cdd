#include <doctest/doctest.h>

#include <deque>

#include "collectives/plan/planned_schedule.hpp"
#include "collectives/schedule/actions.hpp"
#include "collectives/schedule/buffers.hpp"
#include "collectives/schedule/checker.hpp"
#include "collectives/schedule/programs.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

/// Runs every rank's actions on strings, which a reduction joins. A message is copied at the last
/// moment that MPI allows, or at the first, so that memory which is used too soon shows.
class RunOnStrings {
 public:
  struct Process {
    Actions actions;
    std::array<std::vector<std::string>, 3> areas;
    std::size_t next = 0;
    std::map<std::uint32_t, Action> open;
    std::map<Rank, std::deque<std::uint32_t>> sends, receives;
  };
  std::vector<Process> ranks;

  void run(bool is_eager) {
    for (bool has_moved = true; has_moved;) {
      has_moved = false;
      for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
        Process& own = ranks[rank];
        for (; own.next < own.actions.list.size() &&
               perform(rank, own.actions.list[own.next], is_eager);
             ++own.next)
          has_moved = true;
      }
    }
    for (const Process& each : ranks) REQUIRE(each.next == each.actions.list.size());
  }

 private:
  std::string& at(Rank rank, Address address) {
    return ranks[rank]
        .areas.at(static_cast<std::size_t>(address.area))
        .at(static_cast<std::size_t>(address.offset));
  }

  bool deliver(Rank from, Rank to) {
    std::deque<std::uint32_t>& sends = ranks[from].sends[to];
    std::deque<std::uint32_t>& receives = ranks[to].receives[from];
    if (sends.empty() || receives.empty()) return false;
    const Action sent = ranks[from].open.extract(sends.front()).mapped();
    const Action received = ranks[to].open.extract(receives.front()).mapped();
    for (Elements index = 0; index < sent.count; ++index)
      at(to, received.to + index) = at(from, sent.from + index);
    sends.pop_front();
    receives.pop_front();
    return true;
  }

  bool perform(Rank rank, const Action& action, bool is_eager) {
    using Verb = Action::Verb;
    Process& own = ranks[rank];
    const auto move = [&](const Action& open) {
      return open.verb == Verb::send ? deliver(rank, open.peer) : deliver(open.peer, rank);
    };
    if (action.verb != Verb::send && action.count > 0 && action.to.area == Area::input)
      FAIL("the input is written");
    if (action.verb == Verb::send || action.verb == Verb::receive) {
      own.open[action.request] = action;
      (action.verb == Verb::send ? own.sends : own.receives)[action.peer].push_back(action.request);
      if (is_eager) move(action);
    }
    while (action.verb == Verb::wait && own.open.contains(action.request)) {
      if (!move(Action(own.open.at(action.request)))) return false;
    }
    for (Elements index = 0; action.verb >= Verb::copy && index < action.count; ++index)
      at(rank, action.to + index) =
          at(rank, action.from + index) +
          (action.verb == Verb::reduce ? at(rank, action.to + index) : "");
    return true;
  }
};

std::string token(Rank rank, Elements index) {
  return std::to_string(100 + rank) + "." + std::to_string(index) + " ";
}

/// What MPI defines for element `index` of a rank's result.
std::string defined_result(const Problem& call, Rank rank, Elements index) {
  const Collective collective = call.collective;
  const Elements own_block = collective == Collective::scatter ||
                                     collective == Collective::alltoall ||
                                     collective == Collective::reduce_scatter
                                 ? rank * call.count
                                 : 0;
  const bool is_from_root = collective == Collective::bcast || collective == Collective::scatter;
  if (!is_reduction(collective))
    return token(is_from_root ? call.root : static_cast<Rank>(index / call.count),
                 own_block + index % call.count);
  std::string sum;
  for (Rank each = 0; each < call.ranks(); ++each) sum += token(each, own_block + index);
  return sum;
}

void check_on_strings(const Schedule& schedule, Dice& dice) {
  const Problem& call = schedule.problem;
  const bool is_in_place =
      (call.collective == Collective::allreduce || call.collective == Collective::reduce) &&
      dice.chance(0.5);
  const bool may_swap = call.commutes() && dice.chance(0.5);
  RunOnStrings job;
  for (Rank rank = 0; rank < call.ranks(); ++rank) {
    RunOnStrings::Process& process = job.ranks.emplace_back();
    const Elements result_count = result_range(call, rank).count;
    const Area input = is_in_place && result_count > 0 ? Area::output : Area::input;
    const auto homes = [&](Side side, Area area) {
      std::vector<Home> found;
      for (const Holding& each : holdings_of(schedule, rank, side))
        found.push_back({each.range, {area, std::max(0, each.other) * call.count}});
      return found;
    };
    process.actions =
        actions_for(program_of(schedule, rank), {buffer_length(schedule), homes(Side::input, input),
                                                 homes(Side::result, Area::output), may_swap});
    for (Elements index = 0; index < input_range(call, rank).count; ++index)
      process.areas.at(static_cast<std::size_t>(input)).push_back(token(rank, index));
    process.areas[1].resize(static_cast<std::size_t>(result_count));
    process.areas[2].resize(static_cast<std::size_t>(process.actions.scratch));
  }
  job.run(dice.chance(0.5));
  const auto operands = [&](const std::string& text) {
    std::vector<std::string> words = split(text, ' ');
    if (call.commutes()) std::ranges::sort(words);
    return words;
  };
  for (Rank rank = 0; rank < call.ranks(); ++rank) {
    const std::vector<std::string>& result = job.ranks[rank].areas[1];
    for (Elements index = 0; index < std::ssize(result); ++index) {
      if (operands(result[index]) != operands(defined_result(call, rank, index)))
        FAIL("rank ", rank, " has ", result[index], " at ", index);
    }
  }
}

TEST_CASE(
    "every algorithm that a plan may name is proved, and gives MPI's result, on nodes of any "
    "sizes") {
  Dice dice(7);
  for (const Algorithm& entry : catalogue()) {
    if (objection_to_planning(entry) || entry.name == default_algorithm) continue;
    for (int trial = 0; trial < 12; ++trial) {
      Problem call = random_problem(dice, entry, 13, 40);
      std::vector<RankSite> sites(static_cast<std::size_t>(call.ranks()));
      const int nodes = dice.between(1, 8);
      for (RankSite& site : sites) site.node = static_cast<std::uint64_t>(dice.between(1, nodes));
      if (entry.is(Algorithm::keeps_order) && dice.chance(0.5))
        call.op = Op::noncommutative, std::ranges::fill(sites, RankSite{});
      const Seating seating(sites);
      INFO(name_of(entry.collective), " ", entry.name, " trial ", trial);
      const Schedule schedule = std::get<Schedule>(planned_schedule(
          call, seating,
          planned_choice({entry.collective}, choice_of(entry, call.segment_bytes, call.fanout))));
      REQUIRE(find_fault(schedule, all_programs(schedule)).value_or("") == "");
      if (entry.collective == Collective::allreduce) CHECK(gives_identical_results(schedule));
      check_on_strings(schedule, dice);
    }
  }
}

TEST_CASE("the algorithms that a plan refuses do add in different orders") {
  for (const char* const name : {"recursive_multiplying", "allgather_reduce"})
    CHECK_FALSE(
        gives_identical_results(build_schedule(problem_of(Collective::allreduce, 4, 64), name)));
}

TEST_CASE("seats go node by node, with the nodes of a rack together") {
  const std::vector<RankSite> sites = {{1, 7}, {2, 8}, {3, 7}, {1, 7}, {2, 8}, {3, 7}};
  const Seating seating(sites);
  CHECK(seating.member_at == std::vector{0, 3, 2, 5, 1, 4});
  CHECK(seating.as_placed.placement == Placement::cyclic);
  CHECK(std::holds_alternative<PassedOn>(
      planned_schedule({.count = 8, .op = Op::noncommutative}, seating,
                       planned_choice({}, {"recursive_doubling"}))));
}

TEST_CASE("the algorithms that libraries lack send what their closed forms say") {
  const auto between = [](const Problem& problem, const Choice& choice, Rank size) {
    std::pair<std::int64_t, Bytes> sum;
    for (const Traffic& pair : traffic_of(build_schedule(problem, choice))) {
      if (pair.from / size != pair.to / size)
        sum = {sum.first + pair.messages, sum.second + pair.bytes};
    }
    return sum;
  };
  using Sent = std::pair<std::int64_t, Bytes>;
  CHECK(between(problem_of(Collective::reduce_scatter, 11, 80), {"circulant"}, 1) ==
        Sent(11 * 4, 11 * 10 * 80));
  CHECK(between(problem_of(Collective::allreduce, 11, 880), {"circulant"}, 1) ==
        Sent(2 * 11 * 4, 2 * 10 * 880));
  CHECK(between(problem_of(Collective::allreduce, 6, 4800),
                {.algorithm = "rack_aware", .fanout = 3, .phases = {"", "ring"}}, 3)
            .second == 2 * 4800);
  Problem alltoall = problem_of(Collective::alltoall, 24, 8);
  alltoall.layout.ranks_per_node = 6;
  CHECK(between(alltoall, {"node_aware"}, 6) == Sent(24 * 3, 24 * 18 * 8));
  CHECK(between(alltoall, {"hierarchical"}, 6) == Sent(4 * 3, 24 * 18 * 8));
  CHECK(between(alltoall, {.algorithm = "multi_leader", .fanout = 2}, 6) ==
        Sent(8 * 3, 24 * 18 * 8));
}

TEST_CASE("a ring needs no copy, and in place only two blocks of scratch memory") {
  const Schedule ring =
      build_schedule(problem_of(Collective::allreduce, 8, 6400, Datatype::float64), "ring");
  for (const Area input : {Area::input, Area::output}) {
    const Actions actions = actions_for(
        program_of(ring, 3), {800, {{{0, 800}, {input}}}, {{{0, 800}, {Area::output}}}, true});
    CHECK(std::ranges::count(actions.list, Action::Verb::copy, &Action::verb) == 0);
    CHECK(actions.scratch <= 200);
  }
}

}  // namespace
}  // namespace collcast::testing
