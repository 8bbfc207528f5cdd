#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"
#include "collectives/algorithms/teams.hpp"

namespace collcast::algorithms {
namespace {

/// The algorithms named after the colons: into the leaders, between nodes, and out again.
/// A Reduce has no last phase, and a Bcast no first.
struct PhaseChoice {
  explicit PhaseChoice(const Problem& problem)
      : reduces(problem.collective != Collective::bcast),
        spreads(problem.collective != Collective::reduce) {
    std::vector<std::string*> slots;
    if (reduces) slots.push_back(&inward);
    slots.push_back(&between);
    if (spreads) slots.push_back(&outward);
    if (problem.phase_algorithms.size() > slots.size()) {
      throw Error("a hierarchical " + name_of(problem.collective) + " has only " +
                  std::to_string(slots.size()) + " phases to name");
    }
    for (std::size_t index = 0; index < problem.phase_algorithms.size(); ++index) {
      if (!problem.phase_algorithms[index].empty()) *slots[index] = problem.phase_algorithms[index];
    }
  }

  bool reduces;
  bool spreads;
  std::string inward = "binomial";
  std::string between = "default";
  std::string outward = "binomial";
};

/// Runs the collective among the ranks at position `core` of every node.
void between_nodes(Schedule& schedule, const PhaseChoice& choice, const Range& part, Rank core,
                   int alongside) {
  const Problem& problem = schedule.problem;
  const Layout layout = problem.layout;
  if (part.count < problem.count &&
      require_algorithm(problem.collective, choice.between, problem.library).is(Algorithm::wraps))
    throw Error(choice.between +
                " works on a whole vector, so it cannot be a phase here; use two_level");
  schedule.embed(build_inner(problem, problem.collective, choice.between, layout.nodes(),
                             part.count, layout.node_of(problem.root)),
                 {1, [=](Rank, Rank node) { return layout.rank_at(node, core); }}, part.first,
                 alongside);
}

/// `among_nodes` replaces the phase between the nodes.
Schedule through_leaders(const Problem& problem, const Teams& teams,
                         const Schedule* among_nodes = nullptr) {
  const PhaseChoice choice(problem);
  if (problem.layout.ranks_per_node == 1) return fall_back(problem, choice.between);
  const Range whole{0, problem.count};
  const Rank root_leader = problem.layout.rank_at(problem.layout.node_of(problem.root), 0);
  Schedule schedule{problem};
  if (choice.reduces) {
    teams.within_each(schedule, Collective::reduce, choice.inward, whole);
    teams.among_leaders_of_each_node(schedule, Collective::reduce, choice.inward);
  } else if (problem.root != root_leader) {
    schedule.phases.push_back(one_message(problem.root, root_leader, whole));
  }
  if (among_nodes == nullptr) {
    between_nodes(schedule, choice, whole, 0, 1);
  } else {
    schedule.embed(*among_nodes, teams.leaders());
  }
  if (choice.spreads) {
    teams.among_leaders_of_each_node(schedule, Collective::bcast, choice.outward);
    teams.within_each(schedule, Collective::bcast, choice.outward, whole);
  } else if (problem.root != root_leader) {
    schedule.phases.push_back(one_message(root_leader, problem.root, whole));
  }
  return schedule;
}

/// Round a ring in each rack, so that each of its ranks has one slice summed. Those with the same
/// slice then work together, and each slice crosses between racks only once.
Schedule in_slices_by_rack(const Problem& racks) {
  const PhaseChoice choice(racks);
  const Layout layout = racks.layout;
  const Rank size = layout.ranks_per_node;
  const auto slice = [size, count = racks.count](std::int64_t index) {
    return part_of({0, count}, size, wrap(index, size));
  };
  const auto round_the_rack = [&](Rank shift, Arrival arrival) {
    return ring_steps(
        size, size - 1,
        [=](std::int64_t step, Rank member) { return slice(member + shift - step); },
        {slice(size - 1).count, slice(0).count}, arrival);
  };
  const RankMap each_rack{layout.nodes(),
                          [=](Rank rack, Rank member) { return layout.rank_at(rack, member); }};
  Schedule schedule{racks};
  schedule.then(round_the_rack(-1, Arrival::reduce_left), each_rack);
  for (Rank member = 0; member < size; ++member)
    between_nodes(schedule, choice, slice(member), member, size);
  return schedule.then(round_the_rack(0, Arrival::keep), each_rack);
}

}  // namespace

/// Within each node, between one leader of each, and within each node again.
Schedule two_level(const Problem& problem) {
  return through_leaders(problem, Teams::balanced(problem.layout, 1));
}

/// As `two_level`, with only one vector crossing between a node's sockets.
Schedule socket_aware(const Problem& problem) {
  return through_leaders(problem, Teams::by_socket(problem.layout));
}

/// Each of a node's first `fanout` ranks leads one slice of the vector, so they share the work.
Schedule multi_leader(const Problem& problem) {
  const PhaseChoice choice(problem);
  const Layout& layout = problem.layout;
  const auto leaders = static_cast<Rank>(
      std::min<Elements>({radix_of(problem), layout.ranks_on(layout.nodes() - 1), problem.count}));
  if (leaders <= 1) return two_level(problem).named("two_level");
  const Teams nodes = Teams::balanced(layout, 1);
  const auto slice = [&](Rank leader) { return part_of({0, problem.count}, leaders, leader); };
  Schedule schedule{problem};
  for (Rank leader = 0; leader < leaders; ++leader)
    nodes.within_each(schedule, Collective::reduce, choice.inward, slice(leader), leader);
  for (Rank leader = 0; leader < leaders; ++leader)
    between_nodes(schedule, choice, slice(leader), leader, leaders);
  for (Rank leader = 0; leader < leaders; ++leader)
    nodes.within_each(schedule, Collective::bcast, choice.outward, slice(leader), leader);
  return schedule;
}

/// As `two_level`, with a further level for racks of `fanout` nodes. Its phases are those within
/// and between the racks.
Schedule rack_aware(const Problem& problem) {
  const Layout& layout = problem.layout;
  const Rank per_rack = radix_of(problem);
  if (layout.nodes() <= per_rack) return fall_back(problem, "two_level");
  Problem racks = problem;
  racks.layout = {layout.nodes(), per_rack};
  racks.root = layout.node_of(problem.root);
  racks.fanout.reset();
  constexpr Rank most_slices = 64;
  const bool is_sliced = problem.collective == Collective::allreduce && per_rack <= most_slices &&
                         layout.nodes() % per_rack == 0 && problem.count >= layout.nodes();
  const Schedule among_nodes = is_sliced ? in_slices_by_rack(racks) : two_level(racks);
  if (layout.ranks_per_node == 1) return Schedule{problem}.embed(among_nodes);
  Problem nodes = problem;
  nodes.phase_algorithms.clear();
  Schedule schedule = through_leaders(nodes, Teams::balanced(layout, 1), &among_nodes);
  schedule.problem = problem;
  return schedule;
}

}  // namespace collcast::algorithms
