#include <cmath>

#include "collectives/timing/network/fabric.hpp"

namespace collcast {
namespace {

/// Only the leaves are oversubscribed. Their uplinks act as one, as under ideal adaptive routing.
class FatTree : public Fabric {
 public:
  FatTree(const Network& network, Rank nodes, int node_links)
      : nodes_(nodes), node_links_(node_links), oversubscription_(network.oversubscription) {
    for (std::int64_t size = network.nodes_per_rack().value(); size < nodes;
         size *= std::max(2, network.radix / 2)) {
      subtrees_.push_back(static_cast<Rank>(size));
    }
  }

  [[nodiscard]] int extra_hops(Rank from, Rank to) const override {
    int hops = 0;
    for (const Rank subtree : subtrees_) {
      if (from / subtree == to / subtree) break;
      hops += 2;
    }
    return hops;
  }
  [[nodiscard]] Rank period() const override { return subtrees_.empty() ? 1 : subtrees_.back(); }
  [[nodiscard]] bool is_shared() const override {
    return !subtrees_.empty() && oversubscription_ > 1;
  }
  [[nodiscard]] double route_length() const override { return 2; }

  void route(Rank from, Rank to, bool senders_side, std::vector<Use>& uses) const override {
    if (subtrees_.empty()) return;
    const Rank leaf = subtrees_.front();
    if (from / leaf == to / leaf) return;
    const auto share = static_cast<float>(oversubscription_ / leaf / node_links_);
    uses.push_back({Resource::network_link, std::size_t{2} * (from / leaf), share});
    if (!senders_side)
      uses.push_back({Resource::network_link, std::size_t{2} * (to / leaf) + 1, share});
  }

  void route_for_all(Rank from, Rank to, const Partner& partner,
                     std::vector<Use>& uses) const override {
    if (subtrees_.empty()) return;
    const Rank leaf = subtrees_.front();
    const Rank first = from / leaf * leaf;
    route_among({first, 1, std::min(leaf, nodes_ - first)}, from, to, partner, uses);
  }

 private:
  Rank nodes_;
  int node_links_;  ///< Each has a port of a leaf, and so a share of the uplinks.
  double oversubscription_;
  std::vector<Rank> subtrees_;  ///< Nodes under a switch of each tier that the job outgrows.
};

}  // namespace

std::shared_ptr<const Fabric> make_fat_tree(const Network& network, Rank nodes, int node_links) {
  return std::make_shared<FatTree>(network, nodes, node_links);
}

}  // namespace collcast
