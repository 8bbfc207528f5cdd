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
      if (!problem.commutes()) return {{"in_order_binary"}};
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
      return {
          {"modified_bruck", problem.ranks() > 8 ? 257 : 0}, {"linear", 32 * K + 1}, {"pairwise"}};
    case Collective::reduce_scatter:
      if (!problem.commutes()) return {{"butterfly"}};
      return {{"recursive_halving", block_at_total(512 * K, problem)}, {"ring"}};
    default:
      return {{"binomial"}};
  }
}

}  // namespace collcast::mpich
