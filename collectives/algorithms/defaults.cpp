#include "collectives/algorithms/defaults.hpp"

#include "collectives/libraries/implementation.hpp"

namespace collcast {

bool knows_default(const Library& library, Collective collective) {
  return collective == Collective::pingpong ||
         implementation_of(library).knows_default(library, collective);
}

Schedule library_default(const Problem& problem) {
  if (problem.collective == Collective::pingpong) return fall_back(problem, "send");
  if (problem.rules != nullptr) {
    const Choice choice = (*problem.rules)(problem.collective, problem.ranks(), problem.bytes());
    if (!choice.is_default()) return fall_back(choice.applied_to(problem), choice.algorithm);
  }
  return implementation_of(problem.library).default_schedule(problem);
}

Schedule build_inferred(Problem problem, std::string_view algorithm) {
  problem.library = algorithm == default_algorithm ? Library{} : Library{Family::other, 0};
  problem.segment_bytes = 0;
  problem.fanout.reset();
  return build_schedule(problem, algorithm);
}

std::vector<Bytes> default_switch_points(const Problem& problem) {
  if (problem.collective == Collective::pingpong) return {};
  std::vector<Bytes> points = implementation_of(problem.library).switch_points(problem);
  std::erase(points, 0);
  std::ranges::sort(points);
  points.erase(std::unique(points.begin(), points.end()), points.end());
  return points;
}

}  // namespace collcast
