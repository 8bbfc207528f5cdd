#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"
#include "collectives/algorithms/teams.hpp"

namespace collcast::algorithms {
namespace {

/// The leaders send `part` to a new switch endpoint, which stands for the whole switch tree and
/// returns the result. In a Bcast only the root sends, and in a Reduce only the root receives.
void through_switch(Schedule& schedule, Rank leaders, const RankMap& leader_map,
                    const Range& part) {
  const Problem& problem = schedule.problem;
  const Rank endpoint = problem.ranks() + schedule.switches++;
  const RankMap star{
      1, [=](Rank, Rank member) { return member == 0 ? endpoint : leader_map(0, member - 1); }};
  if (problem.collective == Collective::bcast) {
    schedule.phases.push_back(one_message(problem.root, endpoint, part));
  } else {
    schedule.then(reduce_up(star_tree(leaders + 1), part), star);
  }
  if (problem.collective == Collective::reduce) {
    schedule.phases.push_back(one_message(endpoint, problem.root, part));
  } else {
    schedule.then(broadcast_down(star_tree(leaders + 1), part), star);
  }
}

/// Every team's leader sends the whole vector.
Schedule offload_by_teams(const Problem& problem, Rank teams_per_node) {
  const Teams teams = Teams::balanced(problem.layout, teams_per_node);
  const Range whole{0, problem.count};
  Schedule schedule{.problem = problem, .offload = {problem.layout.nodes(), teams.per_node()}};
  if (problem.collective != Collective::bcast)
    teams.within_each(schedule, Collective::reduce, "binomial", whole);
  through_switch(schedule, teams.count(), teams.leaders(), whole);
  if (problem.collective != Collective::reduce)
    teams.within_each(schedule, Collective::bcast, "binomial", whole);
  return schedule;
}

}  // namespace

Schedule innetwork_node(const Problem& problem) { return offload_by_teams(problem, 1); }

/// One leader for each socket, or two if the layout names no sockets, with the ranks shared evenly.
Schedule innetwork_socket(const Problem& problem) {
  return offload_by_teams(problem, problem.fanout.value_or(0) > 0
                                       ? problem.fanout.value_or(0)
                                       : std::max(2, Teams::by_socket(problem.layout).per_node()));
}

/// Each leader offloads one slice of the vector, so a node's link carries it only once.
Schedule innetwork_split(const Problem& problem) {
  const Layout layout = problem.layout;
  const auto leaders = static_cast<Rank>(
      std::min<Elements>({radix_of(problem), layout.ranks_on(layout.nodes() - 1), problem.count}));
  if (leaders <= 1) return innetwork_node(problem).named("innetwork_node");
  const Teams nodes = Teams::balanced(layout, 1);
  const auto slice = [&](Rank leader) { return part_of({0, problem.count}, leaders, leader); };
  Schedule schedule{.problem = problem, .offload = {layout.nodes(), leaders}};
  for (Rank leader = 0; leader < leaders; ++leader)
    nodes.within_each(schedule, Collective::reduce, "binomial", slice(leader), leader);
  for (Rank leader = 0; leader < leaders; ++leader) {
    through_switch(schedule, layout.nodes(),
                   {1, [=](Rank, Rank node) { return layout.rank_at(node, leader); }},
                   slice(leader));
  }
  for (Rank leader = 0; leader < leaders; ++leader)
    nodes.within_each(schedule, Collective::bcast, "binomial", slice(leader), leader);
  return schedule;
}

}  // namespace collcast::algorithms
