#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

Rank reverse_bits(Rank value, int bits) {
  Rank reversed = 0;
  for (int bit = 0; bit < bits; ++bit) reversed = 2 * reversed + ((value >> bit) & 1);
  return reversed;
}

/// The fold, then halving. `top_bit_first` starts with the farthest partner and leaves each
/// survivor its own blocks; otherwise the order of operands is kept and the blocks end up
/// bit-reversed.
Schedule fold_and_halve(const Problem& problem, const Fold& fold, bool top_bit_first) {
  const Elements count = problem.count;
  const int levels = log2_floor(fold.survivors);
  const auto first_block_of = [=](Rank survivor) {
    return survivor + std::min(survivor, fold.extra);
  };
  const auto move = [=](std::int64_t step, Rank, Rank member) {
    const Rank width = fold.survivors >> (step + 1);
    const Rank partner = member ^ (top_bit_first ? width : Rank{1} << step);
    const Rank first = (top_bit_first ? partner : reverse_bits(partner, levels)) & -width;
    const Range sent{first_block_of(first) * count,
                     (first_block_of(first + width) - first_block_of(first)) * count};
    return Move{partner, partner, sent,
                member < partner ? Arrival::reduce_left : Arrival::reduce_right};
  };
  const auto sizes = [=](std::int64_t step) {
    const Rank width = fold.survivors >> (step + 1);
    return SizeBounds{width * count, first_block_of(width) * count};
  };
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), problem.buffer_count(), true})
      .then(fold.hand_in({0, problem.buffer_count()}, Arrival::reduce_left))
      .then(Steps{.members = fold.survivors,
                  .steps = levels,
                  .move = move,
                  .symmetry = Symmetry{.radix = 2, .sizes = sizes}},
            fold.map());
}

}  // namespace

/// The library's own Reduce, then a linear scatter.
Schedule reduce_scatter_nonoverlapping(const Problem& problem) {
  Problem block = problem;
  block.root = 0;
  Problem whole = block;
  whole.count = problem.buffer_count();
  return Schedule{problem}
      .embed(build_part(whole, Collective::reduce, "default"))
      .embed(build_part(block, Collective::scatter, "basic_linear"));
}

Schedule reduce_scatter_recursive_halving(const Problem& problem) {
  const Fold fold(problem.ranks(), true);
  return fold_and_halve(problem, fold, true)
      .then(fold.hand_back([count = problem.count](Rank rank) {
        return Range{rank * count, count};
      }));
}

Schedule reduce_scatter_ring(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const Elements count = problem.count;
  const auto block = [=](std::int64_t step, Rank rank) {
    return Range{wrap(rank - 1 - step, ranks) * count, count};
  };
  return Schedule{problem}
      .then(LocalCopy{ranks, problem.buffer_count(), true})
      .then(ring_steps(ranks, ranks - 1, block, {count, count}, Arrival::reduce_left));
}

/// Halving from the nearest partner, then one more step that sends each block home.
Schedule reduce_scatter_butterfly(const Problem& problem) {
  const Fold fold(problem.ranks(), true);
  const auto send_home = [=, count = problem.count](std::int64_t, Rank lane, Rank rank) {
    const bool is_paired = rank < 2 * fold.extra;
    const bool sat_out = is_paired && rank % 2 == 0;
    const Rank mirror =
        reverse_bits(is_paired ? rank / 2 : rank - fold.extra, log2_floor(fold.survivors));
    const Rank partner = fold.rank_of(mirror);
    if (sat_out) return lane == 0 ? Move{.from = partner} : Move{};
    if (lane == 0)
      return mirror < fold.extra ? Move{.to = partner - 1, .sent = {(partner - 1) * count, count}}
                                 : Move{};
    return partner == rank ? Move{} : Move{partner, partner, {partner * count, count}};
  };
  return fold_and_halve(problem, fold, false)
      .then(Steps{
          .members = problem.ranks(), .steps = 1, .move = send_home, .lanes = [](std::int64_t) {
            return 2;
          }});
}

}  // namespace collcast::algorithms
