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

Schedule build_inferred(Problem problem, std::string_view algorithm, std::optional<int> fanout) {
  problem.library = algorithm == default_algorithm ? Library{} : Library{Family::other, 0};
  problem.segment_bytes = 0;
  problem.fanout = fanout;
  return build_schedule(problem, algorithm);
}

std::optional<Choice> published_twin(Collective collective, std::string_view name) {
  constexpr auto schemes = std::to_array<std::pair<std::string_view, const char*>>(
      {{"hierarchical_", "hierarchical"},
       {"node_aware_", "node_aware"},
       {"locality_aware_", "node_aware"},
       {"multileader_node_aware_", "multi_leader"}});
  for (const auto& [theirs, ours] : schemes) {
    if (collective != Collective::alltoall || !name.starts_with(theirs)) continue;
    const std::vector<std::string> rest = split(name.substr(theirs.size()), '_');
    const double groups = rest.size() == 2 ? to_number(rest[1]).value_or(0) : 1;
    if (rest.empty() || rest.size() > 2 || (rest[0] != "pairwise" && rest[0] != "nonblocking") ||
        !(groups >= 1 && groups <= max_fanout))
      break;
    return Choice{.algorithm = ours,
                  .fanout = static_cast<int>(groups),
                  .phases = {rest[0] == "pairwise" ? "pairwise" : "linear"}}
        .resolved(collective);
  }
  return std::nullopt;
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
