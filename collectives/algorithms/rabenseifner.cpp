#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/halving.hpp"
#include "collectives/libraries/implementation.hpp"

namespace collcast::algorithms {
namespace {

/// Each window is cut in two, and the higher partner keeps the larger half.
struct HalvedWindows {
  Elements count;

  [[nodiscard]] Range after(int halvings, Rank member) const {
    Range window{0, count};
    for (int step = 0; step < halvings; ++step) {
      const Elements upper = (member >> step) & 1;
      window = {window.first + upper * (window.count >> 1), (window.count + upper) >> 1};
    }
    return window;
  }
  [[nodiscard]] SizeBounds sizes_after(int halvings) const {
    return {count >> halvings, ceil_div(count, std::int64_t{1} << halvings)};
  }
};

/// Leaves each survivor with its own fully reduced window.
Schedule scatter_reduced(const Problem& problem, const Fold& fold) {
  const HalvedWindows windows{problem.count};
  Steps swap_halves = halve_windows(2, windows);
  swap_halves.members = 2 * fold.extra;
  swap_halves.symmetry.reset();
  swap_halves.takes_scratch = false;
  // Only the root of a Reduce has a result buffer to work in.
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), problem.count, problem.collective == Collective::reduce})
      .then(swap_halves)
      .then(fold.hand_in(windows.after(1, 1), Arrival::keep))
      .then(halve_windows(fold.survivors, windows), fold.map());
}

bool falls_back_to_linear(const Problem& problem) {
  return implementation_of(problem.library).habits().falls_back_to_linear;
}

}  // namespace

/// Reduce-scatter by halving, then allgather by doubling: 2 log2 P steps that move 2n in all.
Schedule allreduce_rabenseifner(const Problem& problem) {
  if (!can_halve(problem))
    return fall_back(problem,
                     falls_back_to_linear(problem) ? "basic_linear" : "recursive_doubling");
  const Fold fold(problem.ranks(), false);
  return scatter_reduced(problem, fold)
      .then(spread_windows(fold.survivors, HalvedWindows{problem.count}), fold.map())
      .then(fold.hand_back([count = problem.count](Rank) {
        return Range{0, count};
      }));
}

/// Reduce-scatter by halving, then a binomial gather.
Schedule reduce_rabenseifner(const Problem& problem) {
  if (!can_halve(problem)) {
    const char* const tree = problem.commutes() ? "binomial" : "in_order_binary";
    return fall_back(problem, falls_back_to_linear(problem) ? "linear" : tree);
  }
  const Fold fold(problem.ranks(), false);
  Schedule schedule = scatter_reduced(problem, fold);
  return gather_windows(schedule, fold, HalvedWindows{problem.count});
}

}  // namespace collcast::algorithms
