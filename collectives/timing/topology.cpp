#include "collectives/timing/topology.hpp"

#include "collectives/timing/network/fabric.hpp"

namespace collcast {

Topology::Topology(const Physics& physics, const Layout& layout, bool shares_nodes)
    : layout_(layout),
      fabric_(make_fabric(physics.network, layout.nodes(),
                          shares_nodes ? std::min(physics.node.nics, layout.ranks_per_node) : 1)),
      nodes_(static_cast<std::size_t>(layout.nodes())),
      nics_(std::min(physics.node.nics, layout.ranks_per_node)),
      cores_per_memory_(physics.node.cores_per_memory.value_or(layout.ranks_per_node)),
      nics_begin_(nodes_ *
                  static_cast<std::size_t>(ceil_div(layout.ranks_per_node, cores_per_memory_))),
      within_socket_(static_cast<std::uint32_t>(physics.level_or_nearest(intra_socket))),
      between_sockets_(static_cast<std::uint32_t>(physics.level_or_nearest(inter_socket))),
      between_nodes_(static_cast<std::uint32_t>(physics.level_or_nearest(inter_node))),
      one_level_(layout.ranks_per_node == 1 || physics.levels.size() == 1),
      has_hops_(physics.network.hop_us > 0 && physics.network.shape != NetworkShape::flat),
      shares_memory_(shares_nodes && layout.ranks_per_node > 1 && !physics.node.memory.empty()),
      shares_link_(shares_nodes && layout.ranks_per_node > nics_ && nodes_ > 1 &&
                   !physics.node.link.empty()),
      shares_network_(!physics.network.link.empty() && fabric_->is_shared()) {
  const std::int64_t like_nodes = has_hops_ || shares_network_ ? fabric_->period() : 1;
  is_uniform_ = one_level_ && !has_sharing() &&
                (!has_hops_ || (like_nodes == 1 && layout.ranks_per_node == 1));
  const bool is_dealt = layout.placement == Placement::cyclic && layout.ranks_per_node > 1;
  const auto like_ranks =
      static_cast<Rank>(std::min<std::int64_t>(layout.ranks, like_nodes * layout.ranks_per_node));
  reduction_hops_ = fabric_->reduction_hops();
  if (!is_uniform_) period_ = is_dealt ? layout.ranks : like_ranks;
  for (std::uint32_t level = 0; level < physics.levels.size(); ++level) {
    if (const auto cores = physics.levels[level].cores) clusters_.push_back({*cores, level});
  }
  std::ranges::sort(clusters_, {}, &Cluster::cores);
}

std::uint32_t Topology::level_within_node(Rank from, Rank to) const {
  if (within_socket_ == between_sockets_ && clusters_.empty()) return within_socket_;
  const Rank one = layout_.core_of(from);
  const Rank other = layout_.core_of(to);
  const Rank socket =
      layout_.ranks_per_socket > 0 ? layout_.ranks_per_socket : layout_.ranks_per_node;
  if (std::max(one, other) >= socket && one / socket != other / socket) return between_sockets_;
  for (const Cluster& cluster : clusters_) {
    if (one % socket / cluster.cores == other % socket / cluster.cores) return cluster.level;
  }
  return within_socket_;
}

std::pair<std::uint32_t, int> Topology::level_and_hops(Rank from, Rank to) const {
  if (one_level_ && !has_hops_) return {between_nodes_, 0};
  const Rank one = layout_.node_of(from);
  const Rank other = layout_.node_of(to);
  if (one != other) return {between_nodes_, has_hops_ ? fabric_->extra_hops(one, other) : 0};
  return {one_level_ ? between_nodes_ : level_within_node(from, to), 0};
}

double Topology::route_length() const {
  if (!has_sharing()) return 1;
  return 2 + (shares_network_ ? fabric_->route_length() : 0);
}

std::optional<Use> Topology::memory_of(Rank rank) const {
  if (!shares_memory_) return std::nullopt;
  return Use{Resource::node_memory,
             nodes_ * (layout_.core_of(rank) / cores_per_memory_) + layout_.node_of(rank)};
}

std::optional<Use> Topology::nic_of(Rank rank, bool inward) const {
  if (!shares_link_) return std::nullopt;
  const std::int64_t within_node =
      nics_ == 1 ? 0 : std::int64_t{layout_.core_of(rank)} * nics_ / layout_.ranks_per_node;
  const std::size_t nic = static_cast<std::size_t>(layout_.node_of(rank)) * nics_ + within_node;
  return Use{Resource::node_link, nics_begin_ + 2 * nic + (inward ? 1 : 0)};
}

void Topology::route(Rank from, Rank to, bool senders_side, std::vector<Use>& uses) const {
  uses.clear();
  if (std::max(from, to) >= layout_.ranks) return;
  const auto add = [&](const std::optional<Use>& use) {
    if (use) uses.push_back(*use);
  };
  if (layout_.node_of(from) == layout_.node_of(to)) return add(memory_of(from));
  add(nic_of(from, false));
  if (!senders_side) add(nic_of(to, true));
  if (!shares_network_) return;
  const std::size_t first = uses.size();
  fabric_->route(layout_.node_of(from), layout_.node_of(to), senders_side, uses);
  for (std::size_t index = first; index < uses.size(); ++index)
    uses[index].id += nics_begin_ + 2 * nodes_ * nics_;
}

void Crowding::add(const std::vector<Use>& uses, const std::array<double, 3>& work_us) {
  for (const Use& use : uses) {
    const double us = use.share * work_us[static_cast<std::size_t>(use.resource)];
    if (use.id >= most_listed) {
      other_load_us_[use.id] += us;
      continue;
    }
    if (use.id >= load_us_.size()) load_us_.resize(2 * use.id + 1);
    if (load_us_[use.id] == 0) loaded_.push_back(use.id);
    load_us_[use.id] += us;
  }
}

void Crowding::clear() {
  for (const std::size_t id : loaded_) load_us_[id] = 0;
  loaded_.clear();
  other_load_us_.clear();
}

}  // namespace collcast
