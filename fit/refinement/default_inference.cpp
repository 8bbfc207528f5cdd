#include "fit/refinement/default_inference.hpp"

#include <cmath>
#include <set>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/defaults.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/forecast/sweep.hpp"
#include "fit/refinement/refine.hpp"

namespace collcast {
namespace {

/// What libraries choose from: the first suits short vectors and the second long ones. Algorithms
/// whose steps grow with the ranks are left out, because on a few ranks they would pass for any of
/// these.
std::vector<std::string> flat_candidates(Collective collective) {
  switch (collective) {
    case Collective::allreduce:
      return {"recursive_doubling", "rabenseifner"};
    case Collective::reduce:
      return {"binomial", "rabenseifner"};
    case Collective::bcast:
      return {"binomial", "scatter_allgather", "knomial", "binary_tree"};
    case Collective::barrier:
      return {"bruck", "bruck", "tree"};
    case Collective::allgather:
      return {"recursive_doubling", "ring", "bruck"};
    case Collective::alltoall:
      return {"modified_bruck", "pairwise", "linear"};
    case Collective::reduce_scatter:
      return {"recursive_halving", "ring"};
    default:
      return {"binomial", "binomial", "basic_linear"};
  }
}

std::string through_leaders(Collective collective, const std::string& between) {
  if (find_algorithm(collective, "two_level") == nullptr) return between;
  return (collective == Collective::bcast ? "two_level:" : "two_level::") + between;
}

bool has_shared_nodes(const std::vector<Observation>& observations) {
  return std::ranges::any_of(
      observations, [](const Observation& each) { return each.problem.layout.ranks_per_node > 1; });
}

std::set<Collective> collectives_in(const std::vector<Observation>& observations) {
  std::set<Collective> collectives;
  for (const Observation& each : observations) collectives.insert(each.problem.collective);
  return collectives;
}

void infer_one(const Machine& machine, Collective collective,
               const std::vector<Observation>& opaque, std::vector<InferredDefault>& inferred) {
  std::vector<std::string> candidates = flat_candidates(collective);
  if (has_shared_nodes(opaque))
    candidates.insert(candidates.end(), {through_leaders(collective, candidates[0]),
                                         through_leaders(collective, candidates[1])});
  if (machine.library.empty()) candidates.emplace_back(default_algorithm);
  std::map<Bytes, std::vector<const Observation*>> by_size;
  for (const Observation& each : opaque) {
    if (each.problem.collective == collective) by_size[each.row.bytes].push_back(&each);
  }
  const std::vector<std::pair<Bytes, std::vector<const Observation*>>> sizes(by_size.begin(),
                                                                             by_size.end());
  std::vector<std::vector<double>> costs(sizes.size(), std::vector<double>(candidates.size()));
  parallel_for(sizes.size(), [&](std::size_t size) {
    for (std::size_t choice = 0; choice < candidates.size(); ++choice) {
      for (const Observation* const each : sizes[size].second) {
        const auto timing =
            evaluate(machine, Model::sendrecv, build_inferred(each->problem, candidates[choice]),
                     rough_effort);
        costs[size][choice] += misfit(
            timing ? std::log(timing->time_us(each->row.statistic) / each->row.time_us) : 10);
      }
    }
  });
  // A switch must explain about as much as one timing that is out by half.
  const std::vector<std::size_t> path =
      cheapest_path(costs, misfit(std::log(1.5)) * std::sqrt(sizes[0].second.size()));
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    if (size == 0 || path[size] != path[size - 1])
      inferred.push_back({collective, size == 0 ? 0 : sizes[size].first, candidates[path[size]]});
  }
}

}  // namespace

std::vector<std::vector<InferredDefault>> first_guesses(const std::vector<Observation>& opaque) {
  std::vector<std::vector<InferredDefault>> guesses;
  // How many of the two size ranges, from the short end, go through leaders.
  for (int by_leaders = 0; by_leaders <= (has_shared_nodes(opaque) ? 2 : 0); ++by_leaders) {
    for (const Bytes long_from : {4 * kibibyte, 256 * kibibyte}) {
      std::vector<InferredDefault>& guess = guesses.emplace_back();
      for (const Collective collective : collectives_in(opaque)) {
        for (const int range : {0, 1}) {
          const std::string flat = flat_candidates(collective)[range];
          guess.push_back({collective, range * long_from,
                           range < by_leaders ? through_leaders(collective, flat) : flat});
        }
      }
    }
  }
  return guesses;
}

std::vector<InferredDefault> infer_defaults(const Machine& machine,
                                            const std::vector<Observation>& opaque) {
  std::vector<InferredDefault> inferred;
  for (const Collective collective : collectives_in(opaque))
    infer_one(machine, collective, opaque, inferred);
  return inferred;
}

}  // namespace collcast
