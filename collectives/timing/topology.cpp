#include "collectives/timing/topology.hpp"

#include <bit>
#include <cmath>
#include <numeric>

namespace collcast {
namespace {

std::vector<Rank> subtree_sizes(const Network& network, Rank nodes) {
  std::vector<Rank> sizes;
  if (network.shape != NetworkShape::fat_tree) return sizes;
  const double down_share = network.oversubscription / (1 + network.oversubscription);
  for (std::int64_t size = std::max<std::int64_t>(1, std::llround(network.radix * down_share));
       size < nodes; size *= std::max(2, network.radix / 2)) {
    sizes.push_back(static_cast<Rank>(size));
  }
  return sizes;
}

double nodes_in(const std::vector<Rank>& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<>());
}

/// The smallest declared shape that holds the job; beyond them all, the largest, grown evenly.
std::vector<Rank> torus_for(const Network& network, Rank nodes) {
  if (network.shape != NetworkShape::torus) return {};
  std::vector<std::vector<Rank>> shapes = network.torus_shapes;
  std::ranges::sort(shapes, {}, nodes_in);
  const auto fitting = std::ranges::lower_bound(shapes, static_cast<double>(nodes), {}, nodes_in);
  std::vector<Rank> shape = fitting == shapes.end() ? shapes.back() : *fitting;
  while (nodes_in(shape) < nodes) *std::ranges::min_element(shape) *= 2;
  return shape;
}

/// The signed number of links the short way round. Where both ways are as long, odd and even nodes
/// take one each.
Rank ring_distance(Rank from, Rank to, Rank length) {
  const Rank forward = to >= from ? to - from : to - from + length;
  return 2 * forward < length + (from % 2 == 0 ? 1 : 0) ? forward : forward - length;
}

}  // namespace

Topology::Topology(const Machine& machine, const Layout& layout, bool shares_nodes)
    : layout_(layout),
      nodes_(static_cast<std::size_t>(layout.nodes())),
      nics_(std::min(machine.node.nics, layout.ranks_per_node)),
      cores_per_memory_(machine.node.cores_per_memory.value_or(layout.ranks_per_node)),
      links_begin_(nodes_ *
                   static_cast<std::size_t>(ceil_div(layout.ranks_per_node, cores_per_memory_))),
      within_socket_(static_cast<std::uint32_t>(machine.level_or_nearest(intra_socket))),
      between_sockets_(static_cast<std::uint32_t>(machine.level_or_nearest(inter_socket))),
      between_nodes_(static_cast<std::uint32_t>(machine.level_or_nearest(inter_node))),
      subtrees_(subtree_sizes(machine.network, layout.nodes())),
      oversubscription_(machine.network.oversubscription),
      torus_(torus_for(machine.network, layout.nodes())),
      is_graded_(machine.network.shape == NetworkShape::graded),
      one_level_(layout.ranks_per_node == 1 || machine.levels.size() == 1),
      has_hops_(machine.network.hop_us > 0 &&
                (is_graded_ || !subtrees_.empty() || !torus_.empty())),
      shares_memory_(shares_nodes && layout.ranks_per_node > 1 && !machine.node.memory.empty()),
      shares_link_(shares_nodes && layout.ranks_per_node > nics_ && nodes_ > 1 &&
                   !machine.node.link.empty()),
      shares_network_(!machine.network.link.empty() &&
                      (!torus_.empty() || (!subtrees_.empty() && oversubscription_ > 1))),
      period_(find_period()) {
  for (std::uint32_t level = 0; level < machine.levels.size(); ++level) {
    if (const auto cores = machine.levels[level].cores) clusters_.push_back({*cores, level});
  }
  std::ranges::sort(clusters_, {}, &Cluster::cores);
}

Rank Topology::find_period() const {
  if (is_uniform()) return 1;
  const bool sees_network = (has_hops_ && !is_graded_) || shares_network_;
  const bool is_dealt = layout_.placement == Placement::cyclic && layout_.ranks_per_node > 1;
  if (is_dealt || (sees_network && !torus_.empty())) return layout_.ranks;
  const std::int64_t nodes = sees_network ? subtrees_.back() : 1;
  return static_cast<Rank>(std::min<std::int64_t>(layout_.ranks, nodes * layout_.ranks_per_node));
}

std::uint32_t Topology::find_level(Rank from, Rank to) const {
  if (layout_.node_of(from) != layout_.node_of(to)) return between_nodes_;
  const Rank one = layout_.core_of(from);
  const Rank other = layout_.core_of(to);
  const Rank socket =
      layout_.ranks_per_socket > 0 ? layout_.ranks_per_socket : layout_.ranks_per_node;
  if (one / socket != other / socket) return between_sockets_;
  for (const Cluster& cluster : clusters_) {
    if (one % socket / cluster.cores == other % socket / cluster.cores) return cluster.level;
  }
  return within_socket_;
}

int Topology::count_hops(Rank from, Rank to) const {
  Rank one = layout_.node_of(from);
  Rank other = layout_.node_of(to);
  if (is_graded_) {
    const auto distance =
        static_cast<std::uint32_t>(std::abs(ring_distance(one, other, static_cast<Rank>(nodes_))));
    return static_cast<int>(std::bit_width(distance / 2));
  }
  int hops = 0;
  for (const Rank subtree : subtrees_) hops += one / subtree == other / subtree ? 0 : 2;
  for (const Rank length : torus_) {
    hops += std::abs(ring_distance(one % length, other % length, length));
    one /= length;
    other /= length;
  }
  return torus_.empty() ? hops : std::max(0, hops - 1);
}

double Topology::route_length() const {
  if (!has_sharing()) return 1;
  return 2 + (shares_network_ ? std::accumulate(torus_.begin(), torus_.end(), 0.0) / 32 : 0);
}

void Topology::route(Rank from, Rank to, bool senders_side, std::vector<Use>& uses) const {
  uses.clear();
  if (std::max(from, to) >= layout_.ranks) return;
  const Rank from_node = layout_.node_of(from);
  const Rank to_node = layout_.node_of(to);
  if (from_node == to_node) {
    if (shares_memory_)
      uses.push_back({Resource::node_memory,
                      nodes_ * (layout_.core_of(from) / cores_per_memory_) + from_node});
    return;
  }
  const auto nic_of = [&](Rank rank, Rank node) {
    return links_begin_ +
           2 * (static_cast<std::size_t>(node) * nics_ +
                std::int64_t{layout_.core_of(rank)} * nics_ / layout_.ranks_per_node);
  };
  if (shares_link_) uses.push_back({Resource::node_link, nic_of(from, from_node)});
  if (shares_link_ && !senders_side) uses.push_back({Resource::node_link, nic_of(to, to_node) + 1});
  if (!shares_network_) return;
  if (torus_.empty()) {
    route_through_tree(from_node, to_node, senders_side, uses);
  } else {
    route_through_torus(from_node, to_node, uses);
  }
}

/// Only the leaves are oversubscribed. Their uplinks act as one, as under ideal adaptive routing.
void Topology::route_through_tree(Rank from_node, Rank to_node, bool senders_side,
                                  std::vector<Use>& uses) const {
  const Rank leaf = subtrees_.front();
  if (from_node / leaf == to_node / leaf) return;
  const auto share = static_cast<float>(std::min(1.0, oversubscription_ / leaf));
  uses.push_back(
      {Resource::network_link, links_begin_ + 2 * nodes_ * nics_ + from_node / leaf, share});
  if (!senders_side)
    uses.push_back(
        {Resource::network_link, links_begin_ + (2 * nics_ + 1) * nodes_ + to_node / leaf, share});
}

/// One dimension after another. Each node has a link in each direction of each dimension.
void Topology::route_through_torus(Rank from_node, Rank to_node, std::vector<Use>& uses) const {
  std::int64_t node = from_node;
  std::int64_t stride = 1;
  std::size_t port = 0;
  for (const Rank length : torus_) {
    auto position = static_cast<Rank>(node / stride % length);
    const Rank distance =
        ring_distance(position, static_cast<Rank>(to_node / stride % length), length);
    const Rank direction = distance > 0 ? 1 : -1;
    for (Rank hop = 0; hop != distance; hop += direction) {
      uses.push_back({Resource::network_link, links_begin_ + 2 * nodes_ * nics_ +
                                                  2 * torus_.size() * node + port +
                                                  (distance > 0 ? 0 : 1)});
      Rank next = position + direction;
      if (next < 0 || next == length) next -= direction * length;
      node += (next - position) * stride;
      position = next;
    }
    stride *= length;
    port += 2;
  }
}

void Crowding::add(const std::vector<Use>& uses, const std::array<double, 3>& work_us) {
  for (const Use& use : uses) {
    if (use.id >= load_us_.size()) load_us_.resize(2 * use.id + 1);
    if (load_us_[use.id] == 0) loaded_.push_back(use.id);
    load_us_[use.id] += use.share * work_us[static_cast<std::size_t>(use.resource)];
  }
}

void Crowding::clear() {
  for (const std::size_t id : loaded_) load_us_[id] = 0;
  loaded_.clear();
}

}  // namespace collcast
