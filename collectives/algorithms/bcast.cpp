#include <bit>

#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"
#include "collectives/libraries/implementation.hpp"

namespace collcast::algorithms {
namespace {

Schedule bcast_along(const Problem& problem, TreeShape shape, bool blocking_sends = false) {
  Tree tree = broadcast_down(std::move(shape), {0, problem.count}, segment_length(problem));
  tree.blocking_sends = blocking_sends;
  return Schedule{problem}.then(tree, rotated(problem.root, problem.ranks()));
}

/// Blocks of ceil(n/P) elements, so the last ones are short or empty.
struct EvenBlocks {
  explicit EvenBlocks(const Problem& problem)
      : count(problem.count), each(ceil_div(count, problem.ranks())) {}

  [[nodiscard]] Range run(std::int64_t first, std::int64_t blocks) const {
    const Elements begin = std::min(count, first * each);
    return {begin, std::min(count - begin, blocks * each)};
  }

  Elements count;
  Elements each;
};

Tree scatter_blocks(const EvenBlocks& blocks) {
  const auto holders = static_cast<Rank>(ceil_div(blocks.count, blocks.each));
  return {.shape = knomial_tree(holders, 2, true), .upward = false, .payload = [=](Rank member) {
            return blocks.run(member, member & -member);
          }};
}

/// One step of a doubling allgather among any number of ranks. A group's upper half may be short of
/// ranks; the members left without a partner then get its data from their own half, by halving.
Steps allgather_level(Rank ranks, Rank half, const EvenBlocks& blocks) {
  const Rank lower = (ranks - 1) / (2 * half) * (2 * half);
  const Rank paired = ranks - lower - half;
  const bool is_short = paired > 0 && paired < half;
  return {
      .members = ranks,
      .steps = 1 + (is_short ? log2_floor(half) : 0),
      .move =
          [=](std::int64_t step, Rank, Rank member) {
            const Rank distance = half >> step;
            const Rank partner = member ^ distance;
            if (step == 0) {
              return partner < ranks ? Move{partner, partner, blocks.run(member & -half, half)}
                                     : Move{};
            }
            const auto has_data = [=](Rank other) { return other % (2 * distance) < paired; };
            if (member < lower || member >= lower + half || has_data(member) == has_data(partner))
              return Move{};
            return has_data(member) ? Move{.to = partner, .sent = blocks.run(lower + half, half)}
                                    : Move{.from = partner};
          },
      .senders =
          [=](std::int64_t step, Rank) {
            return step == 0 ? Stride{} : Stride{lower, 1, lower + half};
          }};
}

/// All those steps, where every member has a partner and every block is whole.
Steps even_allgather(Rank ranks, const EvenBlocks& blocks) {
  return {.members = ranks,
          .steps = log2_floor(ranks),
          .move =
              [=](std::int64_t step, Rank, Rank member) {
                const Rank half = 1 << step;
                return Move{member ^ half, member ^ half, blocks.run(member & -half, half)};
              },
          .symmetry = Symmetry{.radix = 2}};
}

}  // namespace

Schedule bcast_linear(const Problem& problem) {
  const Rank root = problem.root;
  const auto others = [=](Rank index) { return index < root ? index : index + 1; };
  return Schedule{problem}.then(broadcast_down(
      star_tree(problem.ranks(), root, problem.ranks() - 1, others), {0, problem.count}));
}

Schedule bcast_chain(const Problem& problem) {
  return bcast_along(problem, chain_tree(problem.ranks(), problem.fanout.value_or(4)));
}

Schedule bcast_pipeline(const Problem& problem) {
  return bcast_along(problem, chain_tree(problem.ranks(), 1));
}

Schedule bcast_binary_tree(const Problem& problem) {
  return bcast_along(problem, binary_tree(problem.ranks()));
}

/// Open MPI starts with its nearest child, and posts all sends together. Other libraries start with
/// their farthest, and end one send before the next.
Schedule bcast_binomial(const Problem& problem) {
  if (implementation_of(problem.library).habits().binomial_starts_nearest)
    return bcast_along(problem, high_bit_binomial_tree(problem.ranks()));
  return bcast_along(problem, knomial_tree(problem.ranks(), 2, true), true);
}

Schedule bcast_knomial(const Problem& problem) {
  return bcast_along(problem, knomial_tree(problem.ranks(), radix_of(problem), true));
}

/// Each half goes down one side of a binary tree, and the two sides then swap.
Schedule bcast_split_binary_tree(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const Bytes width = width_of(problem.datatype);
  const Bytes segment_bytes =
      problem.segment_bytes > 0 ? std::max(problem.segment_bytes, width) : 0;
  if (problem.count < 2 || segment_bytes > problem.count / 2 * width) {
    Problem chain = problem;
    chain.segment_bytes = segment_bytes;
    return fall_back(chain, "pipeline");
  }
  const auto half_of = [whole = Range{0, problem.count}](Rank member) {
    return part_of(whole, 2, (member + 1) % 2);
  };
  const Tree halves{.shape = binary_tree(ranks),
                    .upward = false,
                    .payload = half_of,
                    .segment = segment_bytes / width};
  const Steps swap{
      .members = ranks, .steps = 1, .move = [=](std::int64_t, Rank, Rank member) {
        if (member == 0) return Move{.to = ranks % 2 == 0 ? ranks - 1 : nobody, .sent = half_of(0)};
        const Rank partner = member % 2 == 1 ? member + 1 : member - 1;
        return partner == ranks ? Move{.from = 0} : Move{partner, partner, half_of(member)};
      }};
  const RankMap map = rotated(problem.root, ranks);
  return Schedule{problem}.then(halves, map).then(swap, map);
}

Schedule bcast_scatter_allgather(const Problem& problem) {
  const Rank ranks = problem.ranks();
  if (problem.count < ranks) return fall_back(problem, "basic_linear");
  const EvenBlocks blocks(problem);
  const RankMap map = rotated(problem.root, ranks);
  Schedule schedule{problem};
  schedule.then(scatter_blocks(blocks), map);
  if (std::has_single_bit(static_cast<std::uint32_t>(ranks)) && problem.count % ranks == 0)
    return schedule.then(even_allgather(ranks, blocks), map);
  for (Rank half = 1; half < ranks; half *= 2)
    schedule.then(allgather_level(ranks, half, blocks), map);
  return schedule;
}

Schedule bcast_scatter_allgather_ring(const Problem& problem) {
  const Rank ranks = problem.ranks();
  if (problem.count < ranks) return fall_back(problem, "basic_linear");
  const EvenBlocks blocks(problem);
  const auto block = [=](std::int64_t step, Rank member) {
    return blocks.run(wrap(member - step, ranks), 1);
  };
  const RankMap map = rotated(problem.root, ranks);
  return Schedule{problem}
      .then(scatter_blocks(blocks), map)
      .then(ring_steps(ranks, ranks - 1, block, {blocks.run(ranks - 1, 1).count, blocks.each},
                       Arrival::keep),
            map);
}

Schedule pingpong_send(const Problem& problem) { return bcast_linear(problem); }

}  // namespace collcast::algorithms
