#pragma once

#include <functional>
#include <memory>

#include "collectives/timing/topology.hpp"

namespace collcast {

/// The switches and links between one job's nodes. Each shape of network has its own.
class Fabric {
 public:
  /// The node that another sends to at the same moment, or a negative number if it is silent.
  using Partner = std::function<Rank(Rank node)>;

  virtual ~Fabric() = default;

  /// Links beyond those between the nearest nodes.
  [[nodiscard]] virtual int extra_hops(Rank from, Rank to) const = 0;
  /// The links that a reduction in the network crosses, there and back, beyond its own levels.
  [[nodiscard]] virtual int reduction_hops() const { return 0; }
  /// Nodes this far apart have the same surroundings.
  [[nodiscard]] virtual Rank period() const = 0;
  /// Whether transfers between different nodes can meet on a link.
  [[nodiscard]] virtual bool is_shared() const = 0;
  /// Roughly how many links a route has.
  [[nodiscard]] virtual double route_length() const = 0;
  /// Appends the links between two different nodes, or only those on the sender's side.
  virtual void route(Rank from, Rank to, bool senders_side, std::vector<Use>& uses) const = 0;

  /// As `route`, for a transfer that stands for those of all nodes: each share counts the others'
  /// too. Links that are alike by symmetry may have one number.
  virtual void route_for_all(Rank from, Rank to, const Partner& partner,
                             std::vector<Use>& uses) const = 0;
  /// When every node sends to every other: the load on the busiest link over that on a node's own.
  /// Nothing if a few of the transfers, routed for all, show it.
  [[nodiscard]] virtual std::optional<double> all_to_all_load() const { return std::nullopt; }

 protected:
  /// The nodes first, first + stride, ... that can share links with one of them.
  struct Rivals {
    Rank first;
    Rank stride;
    Rank count;
  };
  /// `route_for_all`, by routing the rivals' transfers.
  void route_among(const Rivals& rivals, Rank from, Rank to, const Partner& partner,
                   std::vector<Use>& uses) const;
};

/// `node_links` of each node send into it. Throws if the network cannot hold so many nodes.
std::shared_ptr<const Fabric> make_fabric(const Network& network, Rank nodes, int node_links = 1);

std::shared_ptr<const Fabric> make_fat_tree(const Network& network, Rank nodes, int node_links);
std::shared_ptr<const Fabric> make_torus(const Network& network, Rank nodes);
std::shared_ptr<const Fabric> make_dragonfly(const Dragonfly& shape, Rank nodes);

/// The signed number of links the short way round. Where both ways are as long, odd and even nodes
/// take one each.
constexpr Rank ring_distance(Rank from, Rank to, Rank length) {
  const Rank forward = to >= from ? to - from : to - from + length;
  return 2 * forward < length + (from % 2 == 0 ? 1 : 0) ? forward : forward - length;
}

/// The stride that takes at most `most` of `count` things. It is odd, so as not to keep step with
/// an exchange by powers of two.
constexpr Rank probing_stride(Rank count, Rank most) {
  return static_cast<Rank>(ceil_div(count, most)) | 1;
}

}  // namespace collcast
