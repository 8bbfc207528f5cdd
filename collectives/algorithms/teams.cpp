#include "collectives/algorithms/teams.hpp"

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast {

Schedule build_inner(const Problem& outer, Collective collective, std::string_view algorithm,
                     Rank ranks, Elements count, Rank root) {
  Problem inner = outer;
  inner.layout = {.ranks = ranks};
  inner.count = count;
  inner.root = root;
  inner.phase_algorithms.clear();
  return build_part(inner, collective, algorithm);
}

Teams::Teams(const Layout& layout, Rank per_node, Rank team_size)
    : layout_(layout), per_node_(per_node), team_size_(team_size) {
  const Rank nodes = layout.nodes();
  if (layout.node_starts != nullptr) {
    for (Rank node = 0; node < nodes; ++node) {
      if (node == 0 || layout.ranks_on(node) != runs_.back().ranks)
        runs_.push_back({node, 0, layout.ranks_on(node)});
      ++runs_.back().nodes;
    }
    return;
  }
  const Rank most = layout.ranks_on(0);
  const Rank least = layout.ranks_on(nodes - 1);
  const Rank fuller = most == least ? nodes : (layout.ranks - nodes * least) / (most - least);
  runs_.push_back({0, fuller, most});
  if (fuller < nodes) runs_.push_back({fuller, nodes - fuller, least});
}

Teams Teams::by_socket(const Layout& layout) { return {layout, 1, layout.ranks_per_socket}; }

Rank Teams::teams_among(Rank ranks) const {
  return team_size_ > 0 ? static_cast<Rank>(ceil_div(ranks, team_size_))
                        : std::min(ranks, per_node_);
}

Range Teams::cores_of(Rank ranks, Rank team) const {
  if (team_size_ == 0) return part_of({0, ranks}, teams_among(ranks), team);
  const Rank first = team * team_size_;
  return {first, std::min(team_size_, ranks - first)};
}

Rank Teams::count() const {
  Rank teams = 0;
  for (const NodeRun& run : runs_) teams += run.nodes * teams_among(run.ranks);
  return teams;
}

RankMap Teams::leaders() const {
  return {1, [*this](Rank, Rank leader) {
            auto run = runs_.begin();
            for (; leader >= run->nodes * teams_among(run->ranks); ++run)
              leader -= run->nodes * teams_among(run->ranks);
            const Rank teams = teams_among(run->ranks);
            return layout_.rank_at(run->first_node + leader / teams,
                                   static_cast<Rank>(cores_of(run->ranks, leader % teams).first));
          }};
}

void Teams::within_each(Schedule& schedule, Collective collective, std::string_view algorithm,
                        const Range& part, Rank root) const {
  for (const NodeRun& run : runs_) {
    const Rank teams = teams_among(run.ranks);
    for (Rank team = 0; team < teams; ++team) {
      const Range cores = cores_of(run.ranks, team);
      const RankMap map{run.nodes, [layout = layout_, run, first = static_cast<Rank>(cores.first)](
                                       Rank node, Rank member) {
                          return layout.rank_at(run.first_node + node, first + member);
                        }};
      schedule.embed(build_inner(schedule.problem, collective, algorithm,
                                 static_cast<Rank>(cores.count), part.count, root),
                     map, part.first, teams);
    }
  }
}

void Teams::among_leaders_of_each_node(Schedule& schedule, Collective collective,
                                       std::string_view algorithm) const {
  for (const NodeRun& run : runs_) {
    const RankMap map{run.nodes, [*this, run](Rank node, Rank team) {
                        return layout_.rank_at(run.first_node + node,
                                               static_cast<Rank>(cores_of(run.ranks, team).first));
                      }};
    schedule.embed(build_inner(schedule.problem, collective, algorithm, teams_among(run.ranks),
                               schedule.problem.count),
                   map);
  }
}

}  // namespace collcast
