#pragma once

#include "collectives/algorithms/patterns.hpp"

// The stages of Rabenseifner's algorithms, among the survivors of a fold. Libraries differ in how
// they cut the vector: `windows.after(halvings, member)` is what a survivor then holds, and
// `windows.sizes_after(halvings)` bounds the size of that.
namespace collcast {

inline bool can_halve(const Problem& problem) {
  return problem.commutes() && problem.count >= power_of_two_floor(problem.ranks());
}

/// Leaves each survivor with its own fully reduced window.
template <typename Windows>
Steps halve_windows(Rank survivors, Windows windows) {
  Steps halving = doubling_steps(
      survivors,
      [=](int step, Rank member) { return windows.after(step + 1, member ^ (1 << step)); }, true);
  halving.symmetry = Symmetry{.radix = 2, .sizes = [=](std::int64_t step) {
                                return windows.sizes_after(static_cast<int>(step) + 1);
                              }};
  return halving;
}

/// The halving in reverse, which gives every survivor all the windows.
template <typename Windows>
Steps spread_windows(Rank survivors, Windows windows) {
  const int levels = log2_floor(survivors);
  return {.members = survivors,
          .steps = levels,
          .move =
              [=](std::int64_t step, Rank, Rank member) {
                const int level = levels - static_cast<int>(step);
                const Rank partner = member ^ (1 << (level - 1));
                return Move{partner, partner, windows.after(level, member)};
              },
          .symmetry = Symmetry{.radix = 2, .sizes = [=](std::int64_t step) {
                                 return windows.sizes_after(levels - static_cast<int>(step));
                               }}};
}

/// Appends a binomial gather of the windows to the root.
template <typename Windows>
Schedule& gather_windows(Schedule& schedule, const Fold& fold, Windows windows) {
  const Rank root = schedule.problem.root;
  const int levels = log2_floor(fold.survivors);
  // A root that sat out takes the place of survivor 0.
  Rank top = root < 2 * fold.extra ? root / 2 : root - fold.extra;
  if (fold.rank_of(top) != root) {
    top = 0;
    schedule.phases.push_back(one_message(0, root, windows.after(levels, 0)));
  }
  const auto distance_in = [=](std::int64_t step) { return Rank{1} << (levels - 1 - step); };
  const Steps gather{.members = fold.survivors,
                     .steps = levels,
                     .move =
                         [=](std::int64_t step, Rank, Rank member) {
                           const Rank distance = distance_in(step);
                           if ((member ^ top) < distance) return Move{.from = member ^ distance};
                           if ((member ^ top) >= 2 * distance) return Move{};
                           return Move{
                               .to = member ^ distance,
                               .sent = windows.after(levels - static_cast<int>(step), member)};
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

}  // namespace collcast
