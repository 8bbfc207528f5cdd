#include "collectives/algorithms/gpu_algorithms.hpp"

#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

enum class WithinNode : std::uint8_t { chain, direct, nvswitch };
enum class BetweenNodes : std::uint8_t { binary_tree, switches };

/// A tree over the ranks, then each node's switch if it is used, then the network's.
class GpuHierarchy {
 public:
  GpuHierarchy(const Layout& layout, WithinNode within, BetweenNodes between)
      : layout_{layout.ranks, layout.ranks_per_node},
        within_(within),
        between_(between),
        node_switches_(within == WithinNode::nvswitch ? layout_.nodes() : 0),
        has_network_switch_(between == BetweenNodes::switches && layout_.nodes() > 1) {}

  /// The data goes up the tree and comes down again.
  [[nodiscard]] Schedule schedule(const Problem& problem) const {
    Schedule result{.problem = problem,
                    .switches = node_switches_ + (has_network_switch_ ? 1 : 0),
                    .offload = {layout_.nodes(), 1},
                    .node_switches = node_switches_};
    result.problem.layout.placement = Placement::block;
    const TreeShape shape{
        result.endpoints(), result.switches > 0 && has_switch_on_top() ? result.endpoints() - 1 : 0,
        [*this](Rank member, std::vector<Rank>& children) { list_children(member, children); }};
    const Range whole{0, problem.buffer_count()};
    const Elements segment = is_sized_per_block(problem.collective) ? 0 : segment_length(problem);
    Tree up = reduce_up(shape, whole, segment);
    Tree down = broadcast_down(shape, whole, segment);
    const auto blocks = [*this, count = problem.count](Rank member) {
      const Range ranks = ranks_under(member);
      return Range{ranks.first * count, ranks.count * count};
    };
    if (problem.collective == Collective::allgather) {
      up.payload = blocks;
      up.arrival = Arrival::keep;
    } else if (problem.collective == Collective::reduce_scatter) {
      down.payload = blocks;
    }
    return std::move(result.then(std::move(up)).then(std::move(down)));
  }

 private:
  [[nodiscard]] bool has_switch_on_top() const { return between_ == BetweenNodes::switches; }
  [[nodiscard]] Rank head_of(Rank node) const { return layout_.rank_at(node, 0); }
  /// A last node with one GPU has no use for its switch.
  [[nodiscard]] bool uses_switch(Rank node) const {
    return within_ == WithinNode::nvswitch && layout_.ranks_on(node) > 1;
  }

  /// The ranks that a node's switch serves: all, if it is the top.
  [[nodiscard]] Range ranks_of_switch(Rank node) const {
    const Rank heads = layout_.nodes() == 1 && has_switch_on_top() ? 0 : 1;
    return {head_of(node) + heads, layout_.ranks_on(node) - heads};
  }

  /// For the trees that have a switch on top and no chain.
  [[nodiscard]] Range ranks_under(Rank member) const {
    if (member >= layout_.ranks) return ranks_of_switch(member - layout_.ranks);
    const bool is_head = layout_.nodes() > 1 && layout_.core_of(member) == 0;
    return {member, is_head ? layout_.ranks_on(layout_.node_of(member)) : 1};
  }

  void list_children(Rank member, std::vector<Rank>& children) const {
    const auto add = [&](const Range& ranks) {
      for (Elements rank = ranks.first; rank < ranks.first + ranks.count; ++rank)
        children.push_back(static_cast<Rank>(rank));
    };
    if (member >= layout_.ranks + node_switches_) {
      for (Rank node = 0; node < layout_.nodes(); ++node) children.push_back(head_of(node));
      return;
    }
    if (member >= layout_.ranks) return add(ranks_of_switch(member - layout_.ranks));
    const Rank node = layout_.node_of(member);
    const Rank after = layout_.ranks_on(node) - layout_.core_of(member) - 1;
    if (within_ == WithinNode::chain) add({member + 1, std::min(1, after)});
    if (layout_.core_of(member) != 0) return;
    if (within_ == WithinNode::direct) add({member + 1, after});
    if (uses_switch(node) && ranks_of_switch(node).first != member)
      children.push_back(layout_.ranks + node);
    if (between_ == BetweenNodes::binary_tree) list_nodes_under(node, children);
  }

  /// A node's height is its number of trailing zeros, and node 0 sits above the highest.
  void list_nodes_under(Rank node, std::vector<Rank>& children) const {
    const Rank others = layout_.nodes() - 1;
    if (node == 0) {
      if (others > 0) children.push_back(head_of(power_of_two_floor(others)));
      return;
    }
    const Rank half = (node & -node) / 2;
    if (half == 0) return;
    children.push_back(head_of(node - half));
    if (node < others)
      children.push_back(head_of(node + std::min(half, power_of_two_floor(others - node))));
  }

  Layout layout_;
  WithinNode within_;
  BetweenNodes between_;
  Rank node_switches_;
  bool has_network_switch_;
};

Schedule over_gpus(const Problem& problem, WithinNode within, BetweenNodes between) {
  return GpuHierarchy(problem.layout, within, between).schedule(problem);
}

}  // namespace

Schedule gpu_alltoall(const Problem& problem) {
  const Rank ranks = problem.ranks();
  const Rank gpus = problem.layout.ranks_per_node;
  if (ranks % gpus != 0 || ranks == gpus) return alltoall_linear(problem);
  const auto move = [=, count = problem.count](std::int64_t, Rank lane, Rank rank) {
    const auto peer = [=](Rank direction) {
      const Rank turn = lane + 1;
      return wrap(rank - rank % gpus + direction * (turn - turn % gpus), ranks) +
             wrap(rank + direction * turn, gpus);
    };
    return Move{peer(1), peer(-1), {wrap(peer(1) - rank, ranks) * count, count}};
  };
  return Schedule{problem}.then(Steps{.members = ranks,
                                      .steps = 1,
                                      .move = move,
                                      .lanes = [=](std::int64_t) { return ranks - 1; },
                                      .symmetry = Symmetry{.period = gpus}});
}

Schedule gpu_tree(const Problem& problem) {
  return over_gpus(problem, WithinNode::chain, BetweenNodes::binary_tree);
}

Schedule gpu_nvls(const Problem& problem) {
  return over_gpus(problem, WithinNode::nvswitch, BetweenNodes::switches);
}

Schedule gpu_nvls_tree(const Problem& problem) {
  return over_gpus(problem, WithinNode::nvswitch, BetweenNodes::binary_tree);
}

Schedule gpu_collnet_chain(const Problem& problem) {
  return over_gpus(problem, WithinNode::chain, BetweenNodes::switches);
}

Schedule gpu_collnet_direct(const Problem& problem) {
  return over_gpus(problem, WithinNode::direct, BetweenNodes::switches);
}

}  // namespace collcast::algorithms
