#include "collectives/libraries/picks.hpp"

#include <cctype>

namespace collcast {

const Pick& pick_for(const Picks& picks, Bytes bytes) {
  return *std::ranges::find_if(picks, [&](const Pick& pick) { return bytes < pick.below; });
}

Schedule build_pick(const Problem& problem, const Picks& picks) {
  const Pick& pick = pick_for(picks, problem.bytes());
  Problem plain = problem;
  plain.segment_bytes = 0;
  plain.fanout = pick.fanout;
  return fall_back(plain, pick.algorithm);
}

std::vector<Bytes> switch_points_of(const Picks& picks) {
  std::vector<Bytes> points;
  for (const Pick& pick : picks) {
    if (pick.below == any_size) break;
    points.push_back(pick.below);
  }
  return points;
}

Bytes block_at_total(Bytes total, const Problem& problem) {
  return total == any_size ? total : ceil_div(total, problem.ranks());
}

bool has_shared_nodes(const Layout& layout) {
  return layout.nodes() > 1 && layout.ranks > layout.nodes();
}

Problem among_leaders(Problem problem) {
  problem.root = problem.layout.node_of(problem.root);
  problem.layout = {.ranks = problem.layout.nodes()};
  return problem;
}

const LibraryName* own_name(const Problem& problem, const Choice& choice) {
  return choice.resolved(problem.collective, problem.library).entry->name_in(problem.library);
}

std::string in_capitals(Collective collective) {
  std::string name = name_of(collective);
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  return name;
}

}  // namespace collcast
