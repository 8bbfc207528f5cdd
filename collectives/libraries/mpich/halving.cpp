#include "collectives/algorithms/halving.hpp"

#include "collectives/libraries/mpich/defaults.hpp"

namespace collcast::mpich {
namespace {

/// The vector is first cut into a block for each survivor, and windows are runs of those blocks.
struct BlockWindows {
  Elements count;
  Rank blocks;

  [[nodiscard]] Range after(int halvings, Rank member) const {
    Rank first = 0;
    for (int step = 0; step < halvings; ++step)
      first += ((member >> step) & 1) * (blocks >> (step + 1));
    const Elements begin = start_of(first);
    return {begin, start_of(first + (blocks >> halvings)) - begin};
  }
  [[nodiscard]] SizeBounds sizes_after(int halvings) const {
    return {after(halvings, blocks - 1).count, after(halvings, 0).count};
  }
  [[nodiscard]] Elements start_of(Rank block) const {
    return part_of({0, count}, blocks, block).first;
  }
};

}  // namespace

/// Unlike in Open MPI, a rank that sits out hands in its whole vector.
Schedule by_halving(const Problem& problem) {
  const bool spreads = problem.collective == Collective::allreduce;
  const Fold fold(problem.ranks(), spreads);
  const Range whole{0, problem.count};
  const BlockWindows windows{problem.count, fold.survivors};
  Steps hand_in = fold.hand_in(whole, spreads ? Arrival::reduce_left : Arrival::reduce_right);
  hand_in.takes_scratch = false;
  Schedule schedule{problem};
  schedule.then(LocalCopy{problem.ranks(), problem.count, !spreads})
      .then(hand_in)
      .then(halve_windows(fold.survivors, windows), fold.map());
  if (!spreads) return gather_windows(schedule, fold, windows);
  return schedule.then(spread_windows(fold.survivors, windows), fold.map())
      .then(fold.hand_back([=](Rank) { return whole; }));
}

}  // namespace collcast::mpich
