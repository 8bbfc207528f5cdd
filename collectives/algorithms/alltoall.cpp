#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {

/// Everything is posted at once.
Schedule alltoall_linear(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const auto move = [=, count = problem.count](std::int64_t, Rank lane, Rank rank) {
    const Rank offset = ranks - 1 - lane;
    return Move{wrap(rank + offset, ranks), wrap(rank - offset, ranks), {offset * count, count}};
  };
  return Schedule{problem}
      .then(LocalCopy{ranks, problem.count})
      .then(Steps{.members = ranks,
                  .steps = 1,
                  .move = move,
                  .lanes = [=](std::int64_t) { return ranks - 1; },
                  .symmetry = Symmetry{}});
}

Schedule alltoall_pairwise(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const auto block = [count = problem.count](std::int64_t step, Rank) {
    return Range{(step + 1) * count, count};
  };
  return Schedule{problem}
      .then(shift_steps(
          ranks, ranks - 1, [](std::int64_t step) { return static_cast<Rank>(step + 1); }, block))
      .then(LocalCopy{ranks, problem.count});
}

/// ceil(log2 P) steps; each moves the blocks whose remaining distance has one bit set.
Schedule alltoall_bruck(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const auto blocks = [=, count = problem.count](std::int64_t step, Rank) {
    const Rank bit = Rank{1} << step;
    const Rank with_bit = ranks / (2 * bit) * bit + std::max(0, ranks % (2 * bit) - bit);
    return Range{bit * count, with_bit * count, bit * count};
  };
  // Each step packs and unpacks half of the blocks one by one, and at the end all change places.
  // For blocks of a few bytes on many ranks, that takes longer than the messages.
  const LocalCopy packing{.members = ranks,
                          .count = problem.count,
                          .pieces = std::int64_t{ranks} * (log2_ceil(ranks) + 1)};
  return Schedule{problem}
      .then(LocalCopy{ranks, problem.buffer_count()})
      .then(shift_steps(
          ranks, log2_ceil(ranks), [](std::int64_t step) { return Rank{1} << step; }, blocks))
      .then(packing);
}

}  // namespace collcast::algorithms
