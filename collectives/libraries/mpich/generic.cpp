#include "collectives/algorithms/patterns.hpp"
#include "collectives/libraries/mpich/defaults.hpp"

namespace collcast::mpich {

Picks generic_picks(const Problem& problem) {
  constexpr Bytes K = kibibyte;
  const bool power_of_two = problem.ranks() == power_of_two_floor(problem.ranks());
  const bool is_user_op = problem.op >= Op::user;
  switch (problem.collective) {
    case Collective::allreduce:
      return {{"recursive_doubling", is_user_op ? any_size : 9}, {"rabenseifner"}};
    case Collective::reduce:
      return {{"binomial", is_user_op ? any_size : 2 * K + 1}, {"rabenseifner"}};
    case Collective::bcast:
      return {{"binomial", problem.ranks() < 8 ? any_size : 12 * K + 1},
              {power_of_two ? "scatter_allgather" : "scatter_allgather_ring", 512 * K + 1},
              {"scatter_allgather_ring"}};
    case Collective::allgather:
      return {{"recursive_doubling", block_at_total(power_of_two ? 512 * K : 80 * K, problem)},
              {"ring"}};
    case Collective::barrier:
      return {{"bruck"}};
    case Collective::alltoall:
      // The tree says "below 8 ranks", in a place where MPICH reads that as "up to 8".
      return {
          {"modified_bruck", problem.ranks() > 8 ? 257 : 0}, {"linear", 32 * K + 1}, {"pairwise"}};
    case Collective::reduce_scatter:
      // Its own two for such operations also halve from the nearest partner.
      if (!problem.commutes()) return {{"butterfly"}};
      return {{"recursive_halving", block_at_total(512 * K, problem)}, {"pairwise"}};
    default:
      return {{"binomial"}};
  }
}

Schedule generic_schedule(const Problem& problem) {
  if (problem.collective != Collective::reduce || problem.commutes())
    return build_pick(problem, generic_picks(problem));
  // To keep the order, the binomial tree ends at rank 0, which passes the result on.
  const Range whole{0, problem.count};
  Tree tree = reduce_up(knomial_tree(problem.ranks(), 2, false), whole);
  tree.arrival = Arrival::reduce_right;
  Schedule schedule{problem, "binomial"};
  schedule.then(tree);
  if (problem.root != 0) schedule.phases.push_back(one_message(0, problem.root, whole));
  return schedule;
}

}  // namespace collcast::mpich
