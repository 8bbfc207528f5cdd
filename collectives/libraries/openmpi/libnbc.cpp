#include "collectives/algorithms/patterns.hpp"
#include "collectives/algorithms/teams.hpp"
#include "collectives/libraries/openmpi/defaults.hpp"

namespace collcast::openmpi {
namespace {

constexpr Bytes libnbc_long_bytes = 64 * kibibyte;

/// libnbc numbers the ranks by swapping the root with rank 0.
Schedule with_root_swapped(const Schedule& from_zero, Rank root) {
  return Schedule{from_zero.problem}.embed(
      from_zero, {1, [=](Rank, Rank member) {
                    return member == 0 ? root : member == root ? 0 : member;
                  }});
}

Schedule libnbc_part(const Problem& problem, Collective collective, std::string_view algorithm,
                     Rank root = 0) {
  return build_inner(problem, collective, algorithm, problem.ranks(), problem.count, root);
}

Schedule libnbc_reduce(const Problem& problem) {
  const Rank ranks = problem.ranks();
  if (problem.commutes() && ranks > 2 && problem.count >= power_of_two_floor(ranks))
    return libnbc_part(problem, Collective::reduce, "rabenseifner", problem.root);
  Problem chain = problem;
  chain.segment_bytes = 8 * kibibyte;
  return with_root_swapped(ranks <= 4 && problem.bytes() >= libnbc_long_bytes
                               ? libnbc_part(chain, Collective::reduce, "pipeline")
                               : libnbc_part(problem, Collective::reduce, "binomial"),
                           problem.root);
}

Schedule libnbc_allreduce(const Problem& problem, bool is_in_place) {
  if (problem.ranks() < 4 || problem.bytes() < libnbc_long_bytes || !problem.commutes() ||
      is_in_place) {
    return Schedule{problem, "binomial"}
        .embed(libnbc_part(problem, Collective::reduce, "binomial"))
        .embed(libnbc_part(problem, Collective::bcast, "binomial"));
  }
  return libnbc_part(
      problem, Collective::allreduce,
      problem.count >= power_of_two_floor(problem.ranks()) ? "rabenseifner" : "ring");
}

}  // namespace

Schedule libnbc_schedule(const Problem& problem, bool is_in_place) {
  switch (problem.collective) {
    case Collective::allreduce:
      return libnbc_allreduce(problem, is_in_place);
    case Collective::reduce:
      return libnbc_reduce(problem);
    case Collective::bcast:
      if (problem.ranks() <= 4)
        return libnbc_part(problem, Collective::bcast, "basic_linear", problem.root);
      return with_root_swapped(libnbc_part(problem, Collective::bcast, "binomial"), problem.root);
    case Collective::barrier:
      return build_schedule(problem, "bruck");
    case Collective::alltoall:
      return build_schedule(problem, "linear");
    case Collective::allgather:
      return build_schedule(problem, "direct_messaging");
    case Collective::reduce_scatter:
      return build_schedule(problem, "non_overlapping");
    default:
      return build_schedule(problem, "basic_linear");
  }
}

}  // namespace collcast::openmpi
