#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"

// Halving on a circulant graph (Träff, 2024): ceil(log2 P) steps that move P-1 blocks in all, for
// any P and with no rank sitting out.
namespace collcast::algorithms {
namespace {

/// Inward, a rank hands on the far half of the blocks that it still sums, until only its own is
/// left. Outward, the finished blocks come back the same way.
Steps circulant_steps(Rank ranks, Elements total, bool is_inward) {
  std::vector<Rank> spans = {ranks};
  while (spans.back() > 1) spans.push_back((spans.back() + 1) / 2);
  const std::int64_t steps = std::ssize(spans) - 1;
  const auto level_of = [=](std::int64_t step) { return is_inward ? step : steps - 1 - step; };
  const auto start_of = [=](std::int64_t block) {
    return block / ranks * total + part_of({0, total}, ranks, block % ranks).first;
  };
  const auto move = [=](std::int64_t step, Rank, Rank rank) {
    const Rank skip = spans[level_of(step) + 1];
    const Rank blocks = spans[level_of(step)] - skip;
    const Rank above = wrap(rank + skip, ranks);
    const Rank below = wrap(rank - skip, ranks);
    const Rank first = is_inward ? above : rank;
    const Range sent{start_of(first), start_of(first + blocks) - start_of(first)};
    return is_inward ? Move{above, below, sent, Arrival::reduce_left} : Move{below, above, sent};
  };
  const auto sizes = [=](std::int64_t step) {
    const Rank blocks = spans[level_of(step)] - spans[level_of(step) + 1];
    return SizeBounds{total / ranks * blocks, start_of(blocks)};
  };
  return {.members = ranks, .steps = steps, .move = move, .symmetry = Symmetry{.sizes = sizes}};
}

}  // namespace

Schedule reduce_scatter_circulant(const Problem& problem) {
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), problem.buffer_count(), true})
      .then(circulant_steps(problem.ranks(), problem.buffer_count(), true));
}

Schedule allreduce_circulant(const Problem& problem) {
  if (problem.count < problem.ranks()) return fall_back(problem, "recursive_doubling");
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), problem.count})
      .then(circulant_steps(problem.ranks(), problem.count, true))
      .then(circulant_steps(problem.ranks(), problem.count, false));
}

}  // namespace collcast::algorithms
