#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

/// Every algorithm but the linear one first puts the rank's own block in place.
Schedule own_block_then(const Problem& problem, Steps steps) {
  return Schedule{problem}.then(LocalCopy{problem.ranks(), problem.count}).then(std::move(steps));
}

auto block_runs(const Problem& problem) {
  return [ranks = problem.ranks(), count = problem.count](std::int64_t first, std::int64_t blocks) {
    return Range{wrap(first, ranks) * count, blocks * count};
  };
}

}  // namespace

/// The library's own Gather and Bcast.
Schedule allgather_linear(const Problem& problem) {
  Problem block = problem;
  block.root = 0;
  Problem whole = block;
  whole.count = problem.buffer_count();
  return Schedule{problem}
      .embed(build_part(block, Collective::gather, "default"))
      .embed(build_part(whole, Collective::bcast, "default"));
}

/// Distances that grow by the radix, 2 unless given, for any P, at the price of rotating the
/// result.
Schedule allgather_bruck(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const int radix = std::max(2, problem.fanout.value_or(2));
  std::vector<Rank> distances;
  for (std::int64_t distance = 1; distance < ranks; distance *= radix)
    distances.push_back(static_cast<Rank>(distance));
  Steps steps{.members = ranks,
              .steps = std::ssize(distances),
              .move =
                  [=, run = block_runs(problem)](std::int64_t step, Rank lane, Rank rank) {
                    const Rank offset = (lane + 1) * distances[step];
                    return Move{wrap(rank - offset, ranks), wrap(rank + offset, ranks),
                                run(rank, std::min(distances[step], ranks - offset))};
                  },
              .symmetry = Symmetry{}};
  if (radix > 2) {
    steps.lanes = [=](std::int64_t step) {
      return std::min(radix - 1, (ranks - 1) / distances[step]);
    };
  }
  return own_block_then(problem, std::move(steps)).then(LocalCopy{ranks, problem.buffer_count()});
}

Schedule allgather_recursive_doubling(const Problem& problem) {
  if (problem.ranks() != power_of_two_floor(problem.ranks())) {
    Problem plain = problem;
    plain.fanout.reset();
    return fall_back(plain, "bruck");
  }
  const auto held = [run = block_runs(problem)](int step, Rank rank) {
    return run(rank >> step << step, 1 << step);
  };
  return own_block_then(problem, doubling_steps(problem.ranks(), held, false));
}

Schedule allgather_ring(const Problem& problem) {
  const auto latest = [run = block_runs(problem)](std::int64_t step, Rank rank) {
    return run(rank - step, 1);
  };
  return own_block_then(problem, ring_steps(problem.ranks(), problem.ranks() - 1, latest,
                                            {problem.count, problem.count}, Arrival::keep));
}

/// P/2 exchanges with the two neighbours in turn, each passing on the pair of blocks that came
/// last.
Schedule allgather_neighbor(const Problem& problem) {
  const Rank ranks = problem.ranks();
  if (ranks % 2 == 1) return fall_back(problem, "ring");
  const auto move = [=, run = block_runs(problem)](std::int64_t step, Rank, Rank rank) {
    const Rank direction = (rank + step) % 2 == 0 ? 1 : -1;
    const Rank partner = wrap(rank + direction, ranks);
    const Range sent = step == 0 ? run(rank, 1) : run((rank & ~1) - direction * (step / 2 * 2), 2);
    return Move{partner, partner, sent};
  };
  return own_block_then(
      problem,
      {.members = ranks, .steps = ranks / 2, .move = move, .symmetry = Symmetry{.period = 2}});
}

/// Halving distances, so that most data goes to near ranks; each block is its own message.
Schedule allgather_sparbit(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const int levels = log2_ceil(ranks);
  const auto distance_in = [=](std::int64_t step) { return Rank{1} << (levels - 1 - step); };
  const auto move = [=, run = block_runs(problem)](std::int64_t step, Rank lane, Rank rank) {
    const Rank distance = distance_in(step);
    return Move{wrap(rank + distance, ranks), wrap(rank - distance, ranks),
                run(rank - 2 * lane * distance, 1)};
  };
  const auto blocks_to_pass = [=](std::int64_t step) {
    return static_cast<Rank>(
        ceil_div(ranks - distance_in(step), std::int64_t{2} * distance_in(step)));
  };
  return own_block_then(problem, {.members = ranks,
                                  .steps = levels,
                                  .move = move,
                                  .lanes = blocks_to_pass,
                                  .symmetry = Symmetry{}});
}

}  // namespace collcast::algorithms
