#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

/// The root serves each other rank in ascending order.
Schedule blocks_by_star(const Problem& problem, bool upward, bool blocking) {
  const Rank root = problem.root;
  const Elements count = problem.count;
  const auto others = [=](Rank index) { return index < root ? index : index + 1; };
  Schedule schedule{problem};
  schedule.phases.push_back(local_copy_at(root, count));
  return schedule.then(Tree{.shape = star_tree(problem.ranks(), root, problem.ranks() - 1, others),
                            .upward = upward,
                            .payload =
                                [=](Rank rank) {
                                  return Range{rank * count, count};
                                },
                            .posts_ahead = false,
                            .blocking_sends = blocking});
}

/// Each edge carries the blocks of the subtree below it. A root other than 0 also rotates them all.
Schedule blocks_by_binomial_tree(const Problem& problem, bool upward) {
  const TreeShape shape = knomial_tree(problem.ranks(), 2, !upward);
  const auto subtree = [root = problem.root, count = problem.count,
                        size_of = shape.subtree_size](Rank member) {
    return Range{(member + root) * count, size_of(member) * count};
  };
  Schedule schedule{problem};
  schedule.then(LocalCopy{problem.ranks(), problem.count});
  schedule.then(Tree{.shape = shape,
                     .upward = upward,
                     .payload = subtree,
                     .posts_ahead = false,
                     .has_even_payloads = true},
                rotated(problem.root, problem.ranks()));
  if (problem.root != 0) {
    schedule.phases.insert(upward ? schedule.phases.end() : schedule.phases.begin(),
                           local_copy_at(problem.root, problem.buffer_count()));
  }
  return schedule;
}

}  // namespace

Schedule gather_linear(const Problem& problem) { return blocks_by_star(problem, true, true); }
Schedule scatter_linear(const Problem& problem) { return blocks_by_star(problem, false, true); }
Schedule scatter_linear_nb(const Problem& problem) { return blocks_by_star(problem, false, false); }
Schedule gather_binomial(const Problem& problem) { return blocks_by_binomial_tree(problem, true); }
Schedule scatter_binomial(const Problem& problem) {
  return blocks_by_binomial_tree(problem, false);
}

/// The root invites one rank at a time, and moves on once that rank's first segment is in.
Schedule gather_linear_sync(const Problem& problem) {
  using enum Operation::Type;
  const Elements count = problem.count;
  const Elements head = segment_length(problem) == 0 ? count : segment_length(problem);
  const auto write = [=](Rank ranks, Rank root, Rank member, Program& program) {
    const auto add = [&](Operation::Type type, Rank peer, const Range& range) {
      program.push_back({.type = type, .peer = peer, .range = range});
    };
    const auto head_of = [=](Rank rank) { return Range{rank * count, head}; };
    const auto tail_of = [=](Rank rank) { return Range{rank * count + head, count - head}; };
    if (member != root) {
      add(receive, root, {});
      add(wait, root, {});
      for (const Range& range : {head_of(member), tail_of(member)}) {
        add(send, root, range);
        add(finish_sends, nobody, {});
      }
      return;
    }
    for (Rank rank = 0; rank < ranks; ++rank) {
      if (rank == root) continue;
      add(receive, rank, head_of(rank));
      add(send, rank, {});
      add(finish_sends, nobody, {});
      add(receive, rank, tail_of(rank));
      add(wait, rank, head_of(rank));
    }
    add(copy, nobody, {0, count});
    for (Rank rank = 0; rank < ranks; ++rank) {
      if (rank != root) add(wait, rank, tail_of(rank));
    }
  };
  return Schedule{problem}.then(Explicit{problem.ranks(), std::int64_t{3} * (problem.ranks() - 1),
                                         std::bind_front(write, problem.ranks(), problem.root),
                                         write, problem.root});
}

}  // namespace collcast::algorithms
