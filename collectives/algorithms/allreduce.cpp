#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

Schedule reduce_then_bcast(const Problem& problem, std::string_view reduce,
                           std::string_view bcast) {
  Problem part = problem;
  part.root = 0;
  return Schedule{problem}
      .embed(build_part(part, Collective::reduce, reduce))
      .embed(build_part(part, Collective::bcast, bcast));
}

/// A reduce-scatter round the ring, `rounds` times over a share of each block, then an allgather.
Schedule ring_in_rounds(const Problem& problem, std::int64_t rounds) {
  const Rank ranks = problem.ranks();
  const Range whole{0, problem.count};
  const auto block = [=](std::int64_t index) { return part_of(whole, ranks, wrap(index, ranks)); };
  const SizeBounds sizes{block(ranks - 1).count, block(0).count};
  const auto share = [=](std::int64_t step, Rank rank) {
    return part_of(block(rank - step % (ranks - 1)), rounds, step / (ranks - 1));
  };
  return Schedule{problem}
      .then(LocalCopy{ranks, problem.count})
      .then(ring_steps(ranks, rounds * (ranks - 1), share,
                       {sizes.smallest / rounds, ceil_div(sizes.largest, rounds)},
                       Arrival::reduce_left))
      .then(ring_steps(
          ranks, ranks - 1, [=](std::int64_t step, Rank rank) { return block(rank + 1 - step); },
          sizes, Arrival::keep));
}

}  // namespace

Schedule allreduce_linear(const Problem& problem) {
  return reduce_then_bcast(problem, "linear", "basic_linear");
}

/// The library's own Reduce and Bcast, each chosen afresh.
Schedule allreduce_nonoverlapping(const Problem& problem) {
  return reduce_then_bcast(problem, "default", "default");
}

Schedule allreduce_knomial(const Problem& problem) {
  return reduce_then_bcast(problem, "knomial", "knomial");
}

/// log2 P exchanges of the whole vector. Suits short vectors.
Schedule allreduce_recursive_doubling(const Problem& problem) {
  const Range whole{0, problem.count};
  const Fold fold(problem.ranks(), true);
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), problem.count})
      .then(fold.hand_in(whole, Arrival::reduce_left))
      .then(doubling_steps(
                fold.survivors, [=](int, Rank) { return whole; }, true),
            fold.map())
      .then(fold.hand_back([=](Rank) { return whole; }));
}

/// 2(P-1) steps, each moving one of P blocks to the next rank. Suits long vectors.
Schedule allreduce_ring(const Problem& problem) {
  if (problem.count < problem.ranks()) return fall_back(problem, "recursive_doubling");
  return ring_in_rounds(problem, 1);
}

Schedule allreduce_segmented_ring(const Problem& problem) {
  const Elements per_round = segment_length(problem) * problem.ranks();
  if (per_round == 0 || problem.count < per_round) return fall_back(problem, "ring");
  const Elements rest = problem.count % per_round;
  const bool one_more = rest >= problem.ranks() && rest > per_round / 2;
  return ring_in_rounds(problem, problem.count / per_round + (one_more ? 1 : 0));
}

}  // namespace collcast::algorithms
