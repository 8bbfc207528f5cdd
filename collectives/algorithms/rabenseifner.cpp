#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

/// What survivor `member` holds after `steps` halvings. The higher partner keeps the larger half.
Range window_after(int steps, Rank member, Elements count) {
  Range window{0, count};
  for (int step = 0; step < steps; ++step) {
    const Elements upper = (member >> step) & 1;
    window = {window.first + upper * (window.count >> 1), (window.count + upper) >> 1};
  }
  return window;
}

SizeBounds window_sizes(std::int64_t steps, Elements count) {
  return {count >> steps, ceil_div(count, std::int64_t{1} << steps)};
}

bool can_halve(const Problem& problem) {
  return problem.commutes() && problem.count >= power_of_two_floor(problem.ranks());
}

/// Leaves each survivor with its own fully reduced window.
Schedule scatter_reduced(const Problem& problem, const Fold& fold) {
  const Elements count = problem.count;
  const auto other_half = [=](int step, Rank member) {
    return window_after(step + 1, member ^ (1 << step), count);
  };
  Steps swap_halves = doubling_steps(2, other_half, true);
  swap_halves.members = 2 * fold.extra;
  swap_halves.symmetry.reset();
  swap_halves.takes_scratch = false;
  Steps halving = doubling_steps(fold.survivors, other_half, true);
  halving.symmetry = Symmetry{
      .radix = 2, .sizes = [=](std::int64_t step) { return window_sizes(step + 1, count); }};
  // Only the root of a Reduce has a result buffer to work in.
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), count, problem.collective == Collective::reduce})
      .then(swap_halves)
      .then(fold.hand_in(window_after(1, 1, count), Arrival::keep))
      .then(halving, fold.map());
}

}  // namespace

/// Reduce-scatter by halving, then allgather by doubling: 2 log2 P steps that move 2n in all.
Schedule allreduce_rabenseifner(const Problem& problem) {
  if (!can_halve(problem)) {
    return fall_back(
        problem, problem.library.family == Family::openmpi ? "basic_linear" : "recursive_doubling");
  }
  const Elements count = problem.count;
  const Fold fold(problem.ranks(), false);
  const int levels = log2_floor(fold.survivors);
  const Steps doubling{.members = fold.survivors,
                       .steps = levels,
                       .move =
                           [=](std::int64_t step, Rank, Rank member) {
                             const int level = levels - static_cast<int>(step);
                             const Rank partner = member ^ (1 << (level - 1));
                             return Move{partner, partner, window_after(level, member, count)};
                           },
                       .symmetry = Symmetry{.radix = 2, .sizes = [=](std::int64_t step) {
                                              return window_sizes(levels - step, count);
                                            }}};
  return scatter_reduced(problem, fold).then(doubling, fold.map()).then(fold.hand_back([=](Rank) {
    return Range{0, count};
  }));
}

/// Reduce-scatter by halving, then a binomial gather.
Schedule reduce_rabenseifner(const Problem& problem) {
  if (!can_halve(problem)) {
    return fall_back(problem, problem.library.family == Family::openmpi ? "linear" : "binomial");
  }
  const Elements count = problem.count;
  const Rank root = problem.root;
  const Fold fold(problem.ranks(), false);
  const int levels = log2_floor(fold.survivors);
  Schedule schedule = scatter_reduced(problem, fold);

  // A root that sat out takes the place of survivor 0.
  Rank top = root < 2 * fold.extra ? root / 2 : root - fold.extra;
  if (fold.rank_of(top) != root) {
    top = 0;
    schedule.phases.push_back(one_message(0, root, window_after(levels, 0, count)));
  }
  const auto distance_in = [=](std::int64_t step) { return Rank{1} << (levels - 1 - step); };
  const Steps gather{
      .members = fold.survivors,
      .steps = levels,
      .move =
          [=](std::int64_t step, Rank, Rank member) {
            const Rank distance = distance_in(step);
            if ((member ^ top) < distance) return Move{.from = member ^ distance};
            if ((member ^ top) >= 2 * distance) return Move{};
            return Move{.to = member ^ distance,
                        .sent = window_after(levels - static_cast<int>(step), member, count)};
          },
      .senders =
          [=](std::int64_t step, Rank) {
            const Rank distance = distance_in(step);
            const Rank first = (top ^ distance) / distance * distance;
            return Stride{first, 1, first + distance};
          }};
  return schedule.then(
      gather, {1, [=](Rank, Rank member) { return member == top ? root : fold.rank_of(member); }});
}

}  // namespace collcast::algorithms
