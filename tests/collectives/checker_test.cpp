#include "collectives/schedule/checker.hpp"

#include <doctest/doctest.h>

#include "collectives/schedule/programs.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

std::string fault_of(const Schedule& schedule, std::vector<Program> programs) {
  return find_fault(schedule, std::move(programs)).value_or("");
}
std::string fault_of(const Schedule& schedule) {
  return fault_of(schedule, all_programs(schedule));
}

/// Removes or repeats the first message that rank `from` sends, at both ends.
std::vector<Program> with_first_message(std::vector<Program> programs, Rank from, int copies) {
  const auto change = [&](Rank rank, Operation::Type type, Rank peer) {
    Program& program = programs[rank];
    const auto place = std::ranges::find_if(program, [&](const Operation& operation) {
      return operation.type == type && (peer == nobody || operation.peer == peer);
    });
    const Operation operation = *place;
    program.insert(program.erase(place), copies, operation);
    return operation.peer;
  };
  const Rank to = change(from, Operation::Type::send, nobody);
  change(to, Operation::Type::receive, from);
  change(to, Operation::Type::wait, from);
  return programs;
}

TEST_CASE("the checker proves every algorithm on random ranks, roots, counts and segments") {
  Dice dice(1);
  for (const Algorithm& algorithm : catalogue()) {
    for (int trial = 0; trial < 40; ++trial) {
      Problem problem = random_problem(dice, algorithm, 27, 300);
      if (algorithm.is(Algorithm::keeps_order) && dice.chance(0.5)) problem.op = Op::noncommutative;
      INFO(name_of(algorithm.collective), " ", algorithm.name, " ranks ", problem.ranks(),
           " count ", problem.count, " root ", problem.root, " segment ", problem.segment_bytes,
           " ppn ", problem.layout.ranks_per_node);
      REQUIRE(fault_of(build_schedule(problem, algorithm.name)) == "");
    }
  }
}

TEST_CASE("a composition takes any algorithm in each phase") {
  Problem problem = problem_of(Collective::allreduce, 22, 500);
  problem.layout.ranks_per_node = 6;
  problem.layout.ranks_per_socket = 4;
  for (const std::string name :
       {"two_level:rabenseifner:ring:scatter_allgather", "socket_aware:linear:rabenseifner:chain",
        "multi_leader::double_binary_tree"}) {
    CAPTURE(name);
    CHECK(fault_of(build_schedule(problem, name)) == "");
  }
  CHECK_THROWS_WITH_AS(build_schedule(problem, "two_level:binomial:rng"),
                       doctest::Contains("did you mean \"ring\""), Error);
}

TEST_CASE(
    "the checker catches a dropped transfer in every algorithm, and a doubled one in every "
    "reduction") {
  for (const Algorithm& algorithm : catalogue()) {
    const Problem problem =
        problem_of(algorithm.collective, algorithm.is(Algorithm::two_ranks) ? 2 : 8, 64);
    const Schedule schedule = build_schedule(problem, algorithm.name);
    const std::vector<Program> programs = all_programs(schedule);
    const bool from_root = algorithm.collective == Collective::bcast ||
                           algorithm.collective == Collective::scatter ||
                           algorithm.collective == Collective::pingpong;
    const Rank sender = from_root ? 0 : 1;
    INFO(name_of(algorithm.collective), " ", algorithm.name);
    // The second lap of the double ring makes up for a link that is missing from the first.
    if (algorithm.name != "double_ring")
      CHECK(fault_of(schedule, with_first_message(programs, sender, 0)) != "");
    if (is_reduction(algorithm.collective))
      CHECK(fault_of(schedule, with_first_message(programs, sender, 2)) != "");
  }
}

TEST_CASE(
    "the algorithms that Open MPI gets wrong for non-commutative operations are out of order") {
  for (const auto& [collective, name] : {std::pair(Collective::allreduce, "ring"),
                                         {Collective::reduce, "chain"},
                                         {Collective::reduce, "pipeline"},
                                         {Collective::reduce, "binary"},
                                         {Collective::reduce, "binomial"}}) {
    Problem problem = problem_of(collective, 7, 70);
    const Schedule schedule = build_schedule(problem, name);
    problem.op = Op::noncommutative;
    CHECK(fault_of(Schedule{problem}, all_programs(schedule)).find("out of rank order") !=
          std::string::npos);
    CHECK_THROWS_AS(build_schedule(problem, name), Error);
  }
}

TEST_CASE("traffic equals the totals counted in the real library") {
  const auto totals = [](Collective collective, const char* algorithm) {
    std::pair<std::int64_t, Bytes> sum;
    for (const Traffic& pair : traffic_of(
             build_schedule(problem_of(collective, 7, 8000, Datatype::float64), algorithm))) {
      sum = {sum.first + pair.messages, sum.second + pair.bytes};
    }
    return std::to_string(sum.first) + " " + std::to_string(sum.second);
  };
  CHECK(totals(Collective::allreduce, "1") == "12 96000");
  CHECK(totals(Collective::allreduce, "3") == "14 112000");
  CHECK(totals(Collective::allreduce, "5") == "84 96000");
  CHECK(totals(Collective::allreduce, "6") == "28 108000");
  CHECK(totals(Collective::reduce, "in-order_binary") == "7 56000");
  CHECK(totals(Collective::reduce, "7") == "20 68000");
}

TEST_CASE("fallbacks are named") {
  const auto effective = [](Rank ranks, Bytes bytes, const char* algorithm) {
    return build_schedule(problem_of(Collective::allreduce, ranks, bytes, Datatype::float64),
                          algorithm)
        .algorithm;
  };
  CHECK(effective(8, 32, "ring") == "recursive_doubling");
  CHECK(effective(8, 8000, "segmented_ring") == "ring");
  CHECK(effective(32, 128, "default") == "basic_linear");
  CHECK(effective(8, 8184, "default") == "recursive_doubling");
  CHECK(effective(8, 8192, "default") == "rabenseifner");
}

}  // namespace
}  // namespace collcast::testing
