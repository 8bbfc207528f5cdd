#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

// Algorithms in which every rank sends straight to every other.
namespace collcast::algorithms {
namespace {

/// Each rank sends `sent(rank, offset)` to the rank `offset` further on, nearest below it first,
/// to `at_once` ranks in a step.
template <typename Sent>
Steps to_everyone(Rank ranks, Rank at_once, Arrival arrival, Sent sent) {
  Steps rule{.members = ranks,
             .steps = ceil_div(ranks - 1, at_once),
             .move =
                 [=](std::int64_t step, Rank lane, Rank rank) {
                   const auto offset = static_cast<Rank>(ranks - 1 - step * at_once - lane);
                   return Move{wrap(rank + offset, ranks), wrap(rank - offset, ranks),
                               sent(rank, offset), arrival};
                 },
             .symmetry = Symmetry{}};
  if (at_once > 1) {
    rule.lanes = [=](std::int64_t step) {
      return static_cast<Rank>(std::min<std::int64_t>(at_once, ranks - 1 - step * at_once));
    };
  }
  return rule;
}

}  // namespace

Schedule allgather_direct(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const auto own = [count = problem.count](Rank rank, Rank) { return Range{rank * count, count}; };
  return Schedule{problem}
      .then(LocalCopy{ranks, problem.count})
      .then(to_everyone(ranks, ranks - 1, Arrival::keep, own));
}

/// Every rank gets every vector, and combines them all itself.
Schedule allreduce_allgather_reduce(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const auto whole = [count = problem.count](Rank, Rank) { return Range{0, count}; };
  return Schedule{problem}
      .then(LocalCopy{ranks, problem.count})
      .then(to_everyone(ranks, ranks - 1, Arrival::reduce_left, whole));
}

/// As `linear`, with at most `fanout` sends and as many receives outstanding; 0 is no limit.
Schedule alltoall_linear_sync(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const int limit = problem.fanout.value_or(0);
  if (limit == 0 || limit >= ranks - 1) return alltoall_linear(problem);
  const auto block = [count = problem.count](Rank, Rank offset) {
    return Range{offset * count, count};
  };
  return Schedule{problem}
      .then(LocalCopy{ranks, problem.count})
      .then(to_everyone(ranks, limit, Arrival::keep, block));
}

/// P-1 steps, in each of which a rank sends another the block that is for it.
Schedule reduce_scatter_pairwise(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const auto theirs = [=, count = problem.count](Rank rank, Rank offset) {
    return Range{wrap(rank + offset, ranks) * count, count};
  };
  return Schedule{problem}
      .then(LocalCopy{ranks, problem.count})
      .then(to_everyone(ranks, 1, Arrival::reduce_left, theirs));
}

}  // namespace collcast::algorithms
