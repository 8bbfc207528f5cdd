#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {

Schedule barrier_linear(const Problem& problem) {
  const TreeShape star = star_tree(problem.ranks());
  return Schedule{problem}.then(reduce_up(star, {})).then(broadcast_down(star, {}));
}

/// A token goes round twice.
Schedule barrier_double_ring(const Problem& problem) {
  Schedule schedule{problem};
  for (int lap = 0; lap < 2; ++lap) {
    schedule.then(broadcast_down(chain_tree(problem.ranks(), 1), {}));
    schedule.phases.push_back(one_message(problem.ranks() - 1, 0, {}));
  }
  return schedule;
}

/// Unlike Allreduce, this leaves out the ranks above the last power of two.
Schedule barrier_recursive_doubling(const Problem& problem) {
  const Rank core = power_of_two_floor(problem.ranks());
  const Fold pairs(problem.ranks(), false);
  const RankMap pair_map{1, [=](Rank, Rank member) { return member / 2 + member % 2 * core; }};
  return Schedule{problem}
      .then(pairs.hand_in({}, Arrival::keep), pair_map)
      .then(doubling_steps(
          core, [](int, Rank) { return Range{}; }, false))
      .then(pairs.hand_back([](Rank) { return Range{}; }), pair_map);
}

/// Dissemination: ceil(log2 P) steps at doubling distances.
Schedule barrier_bruck(const Problem& problem) {
  return Schedule{problem}.then(shift_steps(
      problem.ranks(), log2_ceil(problem.ranks()),
      [](std::int64_t step) { return Rank{1} << step; },
      [](std::int64_t, Rank) { return Range{}; }));
}

Schedule barrier_tree(const Problem& problem) {
  return Schedule{problem}
      .then(reduce_up(knomial_tree(problem.ranks(), 2, false), {}))
      .then(broadcast_down(knomial_tree(problem.ranks(), 2, true), {}));
}

}  // namespace collcast::algorithms
