#include <doctest/doctest.h>

#include "collectives/timing/timing.hpp"
#include "data/presets.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

/// Send/Recv with nothing but a rate of one byte a microsecond.
Machine wire_machine(Bytes eager_limit_bytes) {
  const Curve wire = Curve::line(0, 1);
  return {{.levels = {{.name = inter_node,
                       .eager_limit_bytes = eager_limit_bytes,
                       .sendrecv = SendRecv{wire, wire, wire, {}, {}, wire, wire}}}}};
}

void expect_time(const Machine& machine, const Problem& problem, const char* algorithm,
                 double expected_us) {
  INFO(std::string(algorithm), " on ", problem.ranks());
  const Schedule schedule = build_schedule(problem, algorithm);
  CHECK(simulate(machine, machine.best_model(), schedule).slowest_us ==
        doctest::Approx(expected_us));
  CHECK(evaluate(machine, machine.best_model(), schedule).value_or(Timing{}).slowest_us ==
        doctest::Approx(expected_us));
}

TEST_CASE("a parent's long sends share its link, and its short ones queue") {
  Problem problem = problem_of(Collective::bcast, 256, 100);
  // The first child has the most children, and gets its data with the last: 8 + 7 + ... + 1.
  expect_time(wire_machine(0), problem, "binomial", 36 * 100);
  expect_time(wire_machine(100), problem, "binomial", 8 * 100);
  expect_time(hockney_machine(0, 1), problem, "binomial", 8 * 100);
  problem.layout.ranks_per_node = 256;
  expect_time(wire_machine(0), problem, "binomial", 8 * 100);
}

TEST_CASE("a rank pays for first touching the scratch memory that it reduces from") {
  Machine machine = hockney_machine(0, 0);
  machine.node.first_touch = Curve::line(0, 1);
  const Problem pair = problem_of(Collective::allreduce, 2, 1200);
  expect_time(machine, pair, "recursive_doubling", 1200);
  expect_time(machine, pair, "rabenseifner", 600);
  expect_time(machine, problem_of(Collective::allreduce, 6, 1200), "recursive_doubling", 1200);
  expect_time(machine, problem_of(Collective::allreduce, 300, 1200), "ring", 4);
  // A root sums into the caller's buffer, and every other link of a chain into its own.
  expect_time(machine, problem_of(Collective::reduce, 2, 1200), "binomial", 0);
  expect_time(machine, problem_of(Collective::reduce, 5, 1200), "pipeline", 3 * 1200);
  expect_time(machine, problem_of(Collective::reduce, 9, 1200), "linear", 1200);
  expect_time(machine, problem_of(Collective::bcast, 9, 1200), "binomial", 0);
}

TEST_CASE("data costs more to send if its sender has just written it") {
  Machine machine = wire_machine(0);
  SendRecv& curves = machine.levels[0].sendrecv.value();
  curves.fresh_one_way = Curve::line(0, 1);
  curves.fresh_two_way = Curve::line(0, 2);
  // The first sender of a tree sends its caller's data, and each later one what it received.
  expect_time(machine, problem_of(Collective::reduce, 2, 800), "binomial", 800);
  expect_time(machine, problem_of(Collective::reduce, 4, 800), "pipeline", 800 + 2 * 1600);
  expect_time(machine, problem_of(Collective::bcast, 4, 800), "pipeline", 800 + 2 * 1600);
  expect_time(machine, problem_of(Collective::allreduce, 2, 800), "basic_linear", 800 + 1600);
  expect_time(machine, problem_of(Collective::allreduce, 4, 800), "recursive_doubling", 2 * 2400);
  expect_time(machine, problem_of(Collective::alltoall, 4, 800), "pairwise", 3 * 800);
}

TEST_CASE("Bruck's Alltoall starts a copy for each block that it packs") {
  Machine machine = hockney_machine(0, 0);
  machine.node.copy = Curve::line(1, 0);
  // One rotation, 32 blocks out and 32 in for each of 6 steps, and all 64 at the end.
  expect_time(machine, problem_of(Collective::alltoall, 64, 8), "modified_bruck", 1 + 6 * 64 + 64);
}

TEST_CASE("reducing switches are no quicker than the machine's link") {
  const Schedule offload =
      build_schedule(problem_of(Collective::allreduce, 128, 64 << 20), "innetwork_node");
  const Schedule message = build_schedule(problem_of(Collective::pingpong, 2, 64 << 20), "send");
  for (const char* name : {"edr", "ndr", "ethernet-10g"}) {
    Machine machine = preset_machine(name);
    add_in_network_preset(machine, "sharp-v3");
    const double ratio = simulate(machine, Model::sendrecv, offload).slowest_us /
                         simulate(machine, Model::sendrecv, message).slowest_us;
    INFO(std::string(name));
    CHECK(ratio > 0.9);
    CHECK(ratio < 1.2);
  }
}

}  // namespace
}  // namespace collcast::testing
