#include "collectives/algorithms/patterns.hpp"
#include "collectives/algorithms/teams.hpp"
#include "collectives/libraries/by_node.hpp"
#include "collectives/libraries/mpich/defaults.hpp"

namespace collcast::mpich {
namespace {

constexpr Bytes short_reduce_bytes = 2 * kibibyte;
constexpr Bytes cell_bytes = 8 * kibibyte;

/// From this size a Bcast is flat, even on one node.
Bytes flat_bcast_from(Rank ranks) {
  if (ranks < 8) return any_size;
  return ranks == power_of_two_floor(ranks) ? 512 * kibibyte : 12 * kibibyte;
}

/// Ranks of a node pass cells of shared memory along a tree, and send no messages. A tree of
/// messages with the same cells stands in for that. A binary one is the nearest to a Bcast, whose
/// root writes each cell once however many ranks read it.
Schedule through_shared_memory(Problem problem, Collective collective) {
  constexpr int first_with_binary_reduce = 403;
  const bool is_binary =
      collective == Collective::bcast ||
      (problem.library.version >= first_with_binary_reduce && problem.bytes() > short_reduce_bytes);
  problem.segment_bytes = cell_bytes;
  problem.fanout = 4;
  const char* const binary = collective == Collective::bcast ? "binary_tree" : "binary";
  return within_nodes(problem, collective, is_binary ? binary : "knomial", problem.count);
}

}  // namespace

bool device_serves(const Problem& problem) {
  return problem.ranks() > problem.layout.nodes() && !is_sized_per_block(problem.collective) &&
         (problem.commutes() || !is_reduction(problem.collective));
}

Schedule device_schedule(const Problem& outer) {
  const Collective collective = outer.collective;
  if (collective == Collective::bcast && outer.bytes() >= flat_bcast_from(outer.ranks()))
    return generic_schedule(outer);
  Problem problem = outer;
  if (!rules_reach_leaders(problem.library)) problem.rules = nullptr;
  const Layout& layout = problem.layout;
  const bool is_rooted = collective == Collective::reduce || collective == Collective::bcast;
  // A long Reduce ends at rank 0 whatever its root.
  const bool is_long_reduce =
      collective == Collective::reduce && problem.bytes() > short_reduce_bytes;
  const Rank root_node = is_rooted && !is_long_reduce ? layout.node_of(problem.root) : 0;
  const Rank leader = layout.rank_at(root_node, 0);
  const Range whole{0, problem.count};

  Schedule schedule{outer, layout.nodes() == 1 ? "release_gather" : "ch4"};
  if (collective != Collective::bcast) {
    schedule.embed(through_shared_memory(problem, Collective::reduce));
  } else if (problem.root != leader) {
    schedule.phases.push_back(one_message(problem.root, leader, whole));
  }
  schedule.embed(between_nodes(problem, build_inner(problem, collective, default_algorithm,
                                                    layout.nodes(), problem.count, root_node)));
  if (collective != Collective::reduce) {
    schedule.embed(through_shared_memory(problem, Collective::bcast));
  } else if (problem.root != leader) {
    schedule.phases.push_back(one_message(leader, problem.root, whole));
  }
  return schedule;
}

std::vector<Bytes> device_switch_points(const Problem& problem) {
  const Bytes flat_from =
      problem.collective == Collective::bcast ? flat_bcast_from(problem.ranks()) : any_size;
  std::vector<Bytes> points = switch_points_of(generic_picks(among_leaders(problem)));
  std::erase_if(points, [&](Bytes point) { return point >= flat_from; });
  if (is_reduction(problem.collective)) points.push_back(short_reduce_bytes + 1);
  if (flat_from == any_size) return points;
  points.push_back(flat_from);
  for (const Bytes point : switch_points_of(generic_picks(problem))) {
    if (point > flat_from) points.push_back(point);
  }
  return points;
}

}  // namespace collcast::mpich
