#include <doctest/doctest.h>

#include "collectives/algorithms/patterns.hpp"
#include "data/presets.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

/// Too little to give each rank a clock, so only classes can answer.
constexpr Effort one_clock{.simulated = 0, .swept = 1};

void check_against_reference(const Machine& machine, const Schedule& schedule, const Timing& quick,
                             double tolerance) {
  const Model model = machine.best_model();
  const Timing exact = simulate(machine, model, schedule);
  INFO(schedule.algorithm, " on ", schedule.problem.ranks(), ", ", schedule.problem.bytes(), " B");
  CHECK(quick.method == Method::fast);
  CHECK(std::abs(quick.slowest_us - exact.slowest_us) <= tolerance * exact.slowest_us);
  CHECK(std::abs(quick.mean_us - exact.mean_us) <= tolerance * exact.mean_us);
  CHECK(sum_of_terms(machine, quick, Statistic::max) ==
        doctest::Approx(quick.slowest_us).epsilon(1e-5));
  CHECK(sum_of_terms(machine, quick, Statistic::mean) ==
        doctest::Approx(quick.mean_us).epsilon(1e-5));
}

/// Half of them have LogGOPSim's round defaults, which make many events tie.
Machine random_held_machine(Dice& dice) {
  if (dice.chance(0.5)) return loggp_machine({}, true);
  const auto hundreds = [&](int most) { return 100.0 * dice.between(1, most); };
  Machine machine = loggp_machine({hundreds(50), hundreds(20), hundreds(30),
                                   1.0 * dice.between(1, 6), 1.0 * dice.between(0, 3)},
                                  true);
  if (dice.chance(0.5)) machine.node.reductions = {{.time = Curve::line(0.1, 1e-3)}};
  if (dice.chance(0.3)) machine.network = {.shape = NetworkShape::graded, .hop_us = 0.1};
  return machine;
}

const std::vector<std::pair<Collective, const char*>>& classed_trees() {
  using enum Collective;
  static const std::vector<std::pair<Collective, const char*>> trees = {
      {reduce, "binomial"},   {reduce, "binary"},     {reduce, "knomial"}, {gather, "binomial"},
      {bcast, "binomial"},    {bcast, "binary_tree"}, {bcast, "knomial"},  {scatter, "binomial"},
      {allreduce, "knomial"}, {barrier, "tree"}};
  return trees;
}

Schedule random_schedule(Dice& dice, Collective collective, const char* algorithm, double most) {
  const auto bytes = static_cast<Bytes>(dice.log_uniform(1, most));
  Problem problem =
      problem_of(collective, dice.between(2, 400), collective == Collective::barrier ? 0 : bytes);
  problem.fanout = dice.between(2, 5);
  if (collective == Collective::reduce || collective == Collective::bcast)
    problem.root = dice.between(0, problem.ranks() - 1);
  return build_schedule(problem, algorithm);
}

TEST_CASE("trees priced by classes of subtree equal the reference") {
  Dice dice(1);
  const Machine machine = preset_machine("hdr");
  for (const auto& [collective, algorithm] : classed_trees()) {
    for (int trial = 0; trial < 20; ++trial) {
      const Schedule schedule = random_schedule(dice, collective, algorithm, 1e7);
      const std::optional<Timing> quick =
          evaluate_fast(machine, Model::sendrecv, schedule, one_clock);
      REQUIRE_MESSAGE(quick, algorithm);
      check_against_reference(machine, schedule, quick.value_or(Timing{}), 1e-6);
    }
  }
}

TEST_CASE("under the receiver rule, trees of eager messages are priced by classes of subtree") {
  Dice dice(2);
  int answered = 0;
  for (const auto& [collective, algorithm] : classed_trees()) {
    for (int trial = 0; trial < 20; ++trial) {
      const Machine machine = random_held_machine(dice);
      const Schedule schedule = random_schedule(dice, collective, algorithm, 1e5);
      const std::optional<Timing> quick = evaluate_fast(machine, Model::loggp, schedule, one_clock);
      if (!quick || quick->method != Method::fast) continue;
      ++answered;
      check_against_reference(machine, schedule, *quick, 0.01);
    }
  }
  CHECK(answered > 120);
}

}  // namespace
}  // namespace collcast::testing
