#include "collectives/timing/timing.hpp"

#include <doctest/doctest.h>

#include "collectives/algorithms/patterns.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

/// Checks the reference and the fast path against one value.
void check_time(const Machine& machine, const Schedule& schedule, double expected_us) {
  INFO(schedule.algorithm, " on ", schedule.problem.ranks());
  const Model model = machine.best_model();
  CHECK(simulate(machine, model, schedule).slowest_us ==
        doctest::Approx(expected_us).epsilon(1e-7));
  CHECK(evaluate(machine, model, schedule).value_or(Timing{}).slowest_us ==
        doctest::Approx(expected_us).epsilon(1e-7));
}

TEST_CASE("forecasts equal the closed forms under alpha-beta") {
  constexpr double alpha = 1.5;
  constexpr double beta = 8e-5;
  constexpr double gamma = 3e-5;
  constexpr Bytes size = Bytes{3} * 7 * 100 * 1024;
  constexpr double n = size;
  const Machine machine = hockney_machine(alpha, beta, gamma);
  const auto check = [&](Collective collective, Rank ranks, const char* algorithm,
                         double expected_us, Bytes segment = 0) {
    Problem problem = problem_of(collective, ranks, size);
    problem.segment_bytes = segment;
    check_time(machine, build_schedule(problem, algorithm), expected_us);
  };
  for (const Rank ranks : {2, 8, 512}) {
    const double levels = std::log2(ranks);
    check(Collective::reduce, ranks, "binomial", levels * (alpha + n * beta + n * gamma));
    check(Collective::allreduce, ranks, "recursive_doubling",
          levels * (alpha + n * beta + n * gamma));
    for (const Collective collective : {Collective::reduce, Collective::allreduce}) {
      check(collective, ranks, "rabenseifner",
            2 * levels * alpha + (2 * beta + gamma) * n * (ranks - 1) / ranks);
    }
  }
  for (const Rank ranks : {3, 7, 64, 300}) {
    check(Collective::allreduce, ranks, "ring",
          2 * (ranks - 1) * alpha + (2 * beta + gamma) * n * (ranks - 1) / ranks);
    check(Collective::reduce, ranks, "pipeline",
          (ranks + 100 - 2) * (alpha + (beta + gamma) * n / 100), size / 100);
    check(Collective::barrier, ranks, "bruck", std::ceil(std::log2(ranks)) * alpha);
  }
}

TEST_CASE("LogGP overlaps the messages of a burst, and alpha-beta does not") {
  const Schedule burst = build_schedule(problem_of(Collective::scatter, 11, 1024), "linear_nb");
  check_time(loggp_machine({}), build_schedule(problem_of(Collective::pingpong, 2, 1024), "send"),
             11.638);
  check_time(loggp_machine({}), burst, 75.880);
  check_time(hockney_machine(5.494, 0.006), burst, 116.380);
}

TEST_CASE("a message sent early uses the time while the receiver waits for a later one") {
  // Rank 2's vector crosses the root's port while rank 1 still waits for rank 3's.
  check_time(hockney_machine(0, 1),
             build_schedule(problem_of(Collective::reduce, 4, 100), "binary"), 200);
}

TEST_CASE("ranks that share a link follow the max-rate model") {
  Machine machine = hockney_machine(0, 1 / 5e3);
  machine.levels.push_back({.name = intra_socket, .alpha_beta = Curve::line(0, 0)});
  machine.node.link = Curve::line(0, 1 / 12.5e3);
  Problem problem = problem_of(Collective::allreduce, 32, 1'000'000);
  problem.layout.ranks_per_node = 16;
  check_time(machine, build_schedule(problem, "recursive_doubling"), 1280);
}

TEST_CASE("oversubscribed uplinks and torus links divide their rate") {
  const Schedule doubling =
      build_schedule(problem_of(Collective::allreduce, 16, 1000), "recursive_doubling");
  Machine machine = hockney_machine(0, 1e-3);
  // Leaves of 8 nodes with 2 uplinks: three steps inside a leaf, and one at a quarter of the rate.
  machine.network = {.shape = NetworkShape::fat_tree,
                     .radix = 10,
                     .oversubscription = 4,
                     .hop_us = 0.25,
                     .link = Curve::line(0, 1e-3)};
  check_time(machine, doubling, 3 + 4 + 2 * 0.25);
  // On a ring of 16, partners 1, 2 and 4 apart put that many transfers on the busiest link; those 8
  // apart go both ways round.
  machine.network = {
      .shape = NetworkShape::torus, .torus_shapes = {{16}}, .link = Curve::line(0, 1e-3)};
  CHECK(simulate(machine, Model::alpha_beta, doubling).slowest_us ==
        doctest::Approx(1 + 2 + 4 + 4));
}

/// LogGOPSim's patterns, in which every receive is posted at the start.
Schedule golden_pattern(const std::string& name, Rank ranks, Bytes bytes) {
  const Range whole{0, bytes};
  Schedule schedule{problem_of(Collective::bcast, ranks, bytes)};
  if (name == "scatter") return schedule.then(broadcast_down(star_tree(ranks), whole));
  if (name == "gather") return schedule.then(reduce_up(star_tree(ranks), whole));
  if (name == "reduce")
    return build_schedule(problem_of(Collective::reduce, ranks, bytes), "binomial");
  if (name == "high_bit_reduce")
    return schedule.then(reduce_up(high_bit_binomial_tree(ranks), whole));
  if (name == "bcast") return build_schedule(schedule.problem, "binomial");
  if (name == "pipeline") return schedule.then(broadcast_down(chain_tree(ranks, 1), whole, 1024));
  if (name == "heap") {
    return schedule.then(broadcast_down({ranks, 0,
                                         [=](Rank rank, std::vector<Rank>& children) {
                                           if (2 * rank + 2 < ranks)
                                             children = {2 * rank + 1, 2 * rank + 2};
                                         }},
                                        whole));
  }
  if (name == "dissemination") {
    return schedule.then(shift_steps(
        ranks, log2_ceil(ranks), [](std::int64_t step) { return 1 << step; },
        [=](std::int64_t, Rank) { return whole; }));
  }
  return build_schedule(problem_of(Collective::allreduce, ranks, bytes), name);
}

TEST_CASE("with the receiver rule, forecasts equal LogGOPSim's") {
  const LogGopsNs usual;
  const LogGopsNs busy{1000, 400, 600, 1, 3, 4096};
  const LogGopsNs distant{5000, 200, 3000, 2, 0, 65535};
  const LogGopsNs early{3000, 500, 2000, 4, 1, 1024};
  const std::vector<std::tuple<std::string, Rank, Bytes, LogGopsNs, double>> golden = {
      {"scatter", 2, 1, usual, 5500},
      {"scatter", 2, 1024, usual, 11638},
      {"scatter", 2, 8192, busy, 26373},
      {"scatter", 8, 1024, distant, 37722},
      {"gather", 8, 1024, usual, 57466},
      {"gather", 13, 64, distant, 39912},
      {"reduce", 8, 1024, usual, 34914},
      {"high_bit_reduce", 20, 1024, usual, 50190},
      {"reduce", 20, 1024, usual, 50190},
      {"reduce", 1024, 8, distant, 54140},
      {"reduce", 64, 131072, usual, 4751556},
      {"bcast", 16, 4096, busy, 56340},
      {"bcast", 100, 2048, early, 83316},
      {"heap", 31, 512, distant, 41776},
      {"dissemination", 64, 8, usual, 33252},
      {"dissemination", 24, 8192, busy, 249730},
      {"rabenseifner", 16, 65536, usual, 781232},
      {"rabenseifner", 64, 1048576, early, 10333860},
      {"ring", 8, 1048576, usual, 11086964},
      {"ring", 6, 6000, distant, 73980},
      {"pipeline", 8, 8192, usual, 153070}};
  for (const auto& row : golden) {
    INFO(std::get<0>(row));
    const auto& [name, ranks, bytes, parameters, finish_ns] = row;
    check_time(loggp_machine(parameters, true), golden_pattern(name, ranks, bytes),
               finish_ns / 1e3);
  }
}

/// Returns whether the fast path claimed to apply.
bool compare_with_reference(const Machine& machine, const Schedule& schedule) {
  const Problem& problem = schedule.problem;
  INFO(name_of(problem.collective), " ", schedule.algorithm, " ranks ", problem.ranks(), " ppn ",
       problem.layout.ranks_per_node, " count ", problem.count, " segment ", problem.segment_bytes);
  // With so little effort to spare, every shortcut is taken that can be.
  const std::optional<Timing> fast =
      evaluate_fast(machine, machine.best_model(), schedule, {.simulated = 512});
  if (!fast) return false;
  const Timing reference = simulate(machine, machine.best_model(), schedule);
  for (const Timing& timing : {*fast, reference}) {
    CHECK(sum_of_terms(machine, timing, Statistic::max) ==
          doctest::Approx(timing.slowest_us).epsilon(1e-4));
    CHECK(sum_of_terms(machine, timing, Statistic::mean) ==
          doctest::Approx(timing.mean_us).epsilon(1e-4));
  }
  if (fast->method != Method::fast) return false;
  CHECK(fast->slowest_us == doctest::Approx(reference.slowest_us).epsilon(0.01).scale(0));
  CHECK(fast->mean_us == doctest::Approx(reference.mean_us).epsilon(0.01).scale(0));
  return true;
}

TEST_CASE("the fast paths are within 1% of the reference wherever they say they apply") {
  Dice dice(2);
  int applied = 0;
  int trials = 0;
  for (const Algorithm& algorithm : catalogue()) {
    if (algorithm.is(Algorithm::in_network)) continue;
    for (int trial = 0; trial < 24; ++trial, ++trials) {
      Problem problem = random_problem(dice, algorithm, 48, 1e5);
      if (problem.ranks() == 1) problem.layout = {}, problem.root = 0;
      const Machine machine = trial % 6 == 0 ? loggp_machine({.O = dice.log_uniform(0.1, 10)}, true)
                                             : random_machine(dice, trial % 6 == 1);
      applied += compare_with_reference(machine, build_schedule(problem, algorithm.name)) ? 1 : 0;
    }
  }
  CHECK(applied > trials * 2 / 3);
}

TEST_CASE("the terms still add up to the time after a long tape has been thinned") {
  Dice dice(4);
  const Machine machine = random_machine(dice, false);
  Problem problem = problem_of(Collective::bcast, 50000, 1 << 20);
  problem.layout.ranks_per_node = 7;
  const Timing timing =
      evaluate_fast(machine, machine.best_model(), build_schedule(problem, "scatter_allgather"))
          .value_or(Timing{});
  REQUIRE(timing.slowest_us > 0);
  CHECK(sum_of_terms(machine, timing, Statistic::max) ==
        doctest::Approx(timing.slowest_us).epsilon(1e-4));
  CHECK(sum_of_terms(machine, timing, Statistic::mean) ==
        doctest::Approx(timing.mean_us).epsilon(1e-4));
}

TEST_CASE("long rings and deep pipelines on several levels are within 1% of the reference") {
  Dice dice(3);
  int applied = 0;
  constexpr int trials = 40;
  const std::array<std::pair<Collective, const char*>, 5> cases = {
      {{Collective::allreduce, "ring"},
       {Collective::allgather, "ring"},
       {Collective::bcast, "scatter_allgather_ring"},
       {Collective::reduce, "pipeline"},
       {Collective::bcast, "chain"}}};
  for (int trial = 0; trial < trials; ++trial) {
    const Collective collective = cases.at(trial % cases.size()).first;
    const std::string name = cases.at(trial % cases.size()).second;
    const Rank per_node = dice.between(1, 12);
    const Rank ranks = dice.chance(0.5) ? 300 / per_node * per_node : dice.between(260, 330);
    Problem problem = problem_of(collective, ranks,
                                 ranks * static_cast<Bytes>(dice.log_uniform(100, 1e5)) +
                                     (trial % 5 == 2 ? 0 : dice.between(0, 99)));
    problem.layout.ranks_per_node = per_node;
    problem.layout.ranks_per_socket = dice.between(0, per_node);
    problem.segment_bytes = problem.bytes() / dice.between(20, 200);
    const Machine machine = random_machine(dice, false);
    const Schedule schedule = build_schedule(problem, name);
    const Timing fast = evaluate_fast(machine, Model::sendrecv, schedule).value_or(Timing{});
    if (fast.method != Method::fast) continue;
    ++applied;
    INFO(std::string(name), " trial ", trial, " ranks ", ranks, " ppn ", per_node);
    const Timing reference = simulate(machine, Model::sendrecv, schedule);
    CHECK(fast.slowest_us == doctest::Approx(reference.slowest_us).epsilon(0.01));
    CHECK(fast.mean_us == doctest::Approx(reference.mean_us).epsilon(0.01));
  }
  CHECK(applied > trials / 2);
}

TEST_CASE("sensitivities equal finite differences") {
  Dice dice(4);
  Machine machine = random_machine(dice, false);
  Problem problem = problem_of(Collective::allreduce, 12, 200'000);
  problem.layout.ranks_per_node = 4;
  const Schedule schedule = build_schedule(problem, "rabenseifner");
  const Timing before = simulate(machine, Model::sendrecv, schedule);
  machine.node.reductions[0].time.segments[0].per_byte_us *= 1.001;
  const double change_us =
      simulate(machine, Model::sendrecv, schedule).slowest_us - before.slowest_us;
  CHECK(change_us > 0);
  CHECK(sum_of_terms(machine, before, Statistic::max) - before.slowest_us ==
        doctest::Approx(change_us).epsilon(1e-3).scale(0));
}

TEST_CASE("the largest calls do not overflow") {
  const Problem problem = problem_of(Collective::allgather, max_ranks, max_bytes);
  const double blocks = max_ranks - 1.0;
  for (const char* algorithm : {"recursive_doubling", "ring", "bruck"}) {
    const Timing timing =
        evaluate(hockney_machine(0, 1e-4), Model::alpha_beta, build_schedule(problem, algorithm))
            .value_or(Timing{});
    CHECK(timing.slowest_us == doctest::Approx(blocks * max_bytes * 1e-4));
  }
}

}  // namespace
}  // namespace collcast::testing
