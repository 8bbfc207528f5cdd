#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "collectives/schedule/problem.hpp"
#include "models/physics.hpp"

namespace collcast {

enum class Resource : std::uint8_t { node_link, node_memory, network_link };

/// One shared resource that a transfer uses.
struct Use {
  Resource resource = Resource::node_link;
  std::size_t id = 0;
  float share = 1;  ///< Of one link's work: less than 1 where several links are bundled.
};

class Fabric;

/// A job's ranks on a machine: how far apart they are, and what their transfers share.
class Topology {
 public:
  /// Without `shares_nodes`, a node's NICs and memory are left to the prices of the messages.
  Topology(const Physics& physics, const Layout& layout, bool shares_nodes = true);

  /// Links beyond those between the nearest nodes.
  [[nodiscard]] int extra_hops(Rank from, Rank to) const { return level_and_hops(from, to).second; }
  /// Both of those, for little more than the price of one.
  [[nodiscard]] std::pair<std::uint32_t, int> level_and_hops(Rank from, Rank to) const;

  /// The same for a reduction in the network, there and back.
  [[nodiscard]] int reduction_hops() const { return reduction_hops_; }

  /// Whether any two ranks' transfers can slow each other.
  [[nodiscard]] bool has_sharing() const {
    return shares_memory_ || shares_link_ || shares_network_;
  }
  /// Whether a message's cost depends on nothing but how far apart its ranks' numbers are.
  [[nodiscard]] bool is_uniform() const { return is_uniform_; }
  /// Ranks this far apart have the same surroundings. It is all of them if nothing repeats.
  [[nodiscard]] Rank period() const { return period_; }
  /// Roughly how many resources a long route has; pricing takes time in proportion.
  [[nodiscard]] double route_length() const;

  /// Replaces `uses` with the resources between two ranks, or only those on the sender's side.
  void route(Rank from, Rank to, bool senders_side, std::vector<Use>& uses) const;
  /// The parts of a route, each nothing unless it is shared.
  [[nodiscard]] std::optional<Use> memory_of(Rank rank) const;
  [[nodiscard]] std::optional<Use> nic_of(Rank rank, bool inward) const;
  /// How many of a node's ranks use one of its NICs, or one of its memories.
  [[nodiscard]] Rank ranks_sharing(Resource resource) const {
    return resource == Resource::node_link ? layout_.ranks_per_node / nics_
                                           : std::min(cores_per_memory_, layout_.ranks_per_node);
  }
  [[nodiscard]] const Fabric* shared_fabric() const {
    return shares_network_ ? fabric_.get() : nullptr;
  }

 private:
  struct Cluster {
    Rank cores;
    std::uint32_t level;
  };

  [[nodiscard]] std::uint32_t level_within_node(Rank from, Rank to) const;

  Layout layout_;
  std::shared_ptr<const Fabric> fabric_;
  std::size_t nodes_;
  Rank nics_;  ///< Of a node, that its ranks use.
  Rank cores_per_memory_;
  /// Resources are numbered: memories, NICs out and in, then the network's links.
  std::size_t nics_begin_;
  std::uint32_t within_socket_;
  std::uint32_t between_sockets_;
  std::uint32_t between_nodes_;
  std::vector<Cluster> clusters_;  ///< Levels finer than a socket, smallest first.
  bool one_level_;
  bool has_hops_;
  bool shares_memory_;
  bool shares_link_;
  bool shares_network_;
  bool is_uniform_ = false;
  Rank period_ = 1;
  int reduction_hops_ = 0;
};

/// The load that transfers running at the same time put on each resource.
class Crowding {
 public:
  void add(const std::vector<Use>& uses, const std::array<double, 3>& work_us);
  [[nodiscard]] double load_us(const Use& use) const {
    return use.id < most_listed ? load_us_[use.id] : other_load_us_.at(use.id);
  }
  void clear();

 private:
  static constexpr std::size_t most_listed = 1 << 21;

  std::vector<double> load_us_;
  std::unordered_map<std::size_t, double> other_load_us_;
  std::vector<std::size_t> loaded_;
};

}  // namespace collcast
