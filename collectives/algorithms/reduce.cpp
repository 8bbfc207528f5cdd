#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

Schedule reduce_along(const Problem& problem, TreeShape shape) {
  return Schedule{problem}.then(
      reduce_up(std::move(shape), {0, problem.count}, segment_length(problem)),
      rotated(problem.root, problem.ranks()));
}

}  // namespace

/// The root takes one vector at a time, from the last rank down to the first.
Schedule reduce_linear(const Problem& problem) {
  const Rank ranks = problem.ranks();
  Tree star = reduce_up(
      star_tree(ranks, problem.root, ranks, [=](Rank index) { return ranks - 1 - index; }),
      {0, problem.count});
  star.posts_ahead = false;
  return Schedule{problem}.then(star);
}

Schedule reduce_chain(const Problem& problem) {
  return reduce_along(problem, chain_tree(problem.ranks(), problem.fanout.value_or(4)));
}

Schedule reduce_pipeline(const Problem& problem) {
  return reduce_along(problem, chain_tree(problem.ranks(), 1));
}

Schedule reduce_binary(const Problem& problem) {
  return reduce_along(problem, binary_tree(problem.ranks()));
}

Schedule reduce_binomial(const Problem& problem) {
  return reduce_along(problem, knomial_tree(problem.ranks(), 2, false));
}

Schedule reduce_knomial(const Problem& problem) {
  return reduce_along(problem, knomial_tree(problem.ranks(), radix_of(problem), false));
}

/// Keeps operands in rank order by always reducing to the last rank, which passes the result on.
Schedule reduce_in_order_binary(const Problem& problem) {
  const Range whole{0, problem.count};
  const Rank last = problem.ranks() - 1;
  Schedule schedule{problem};
  schedule.then(reduce_up(in_order_binary_tree(problem.ranks()), whole, segment_length(problem)));
  if (problem.root != last) schedule.phases.push_back(one_message(last, problem.root, whole));
  return schedule;
}

}  // namespace collcast::algorithms
