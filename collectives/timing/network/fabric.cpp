#include "collectives/timing/network/fabric.hpp"

#include <bit>
#include <cstdlib>

namespace collcast {
namespace {

/// Switches that never block. If `graded`, each doubling of the distance adds a hop.
class OpenFabric : public Fabric {
 public:
  OpenFabric(Rank nodes, bool graded) : nodes_(nodes), graded_(graded) {}

  [[nodiscard]] int extra_hops(Rank from, Rank to) const override {
    const auto distance = static_cast<std::uint32_t>(std::abs(ring_distance(from, to, nodes_)));
    return graded_ ? static_cast<int>(std::bit_width(distance / 2)) : 0;
  }
  [[nodiscard]] Rank period() const override { return 1; }
  [[nodiscard]] bool is_shared() const override { return false; }
  [[nodiscard]] double route_length() const override { return 0; }
  void route(Rank /*from*/, Rank /*to*/, bool /*senders_side*/,
             std::vector<Use>& /*uses*/) const override {}
  void route_for_all(Rank /*from*/, Rank /*to*/, const Partner& /*partner*/,
                     std::vector<Use>& /*uses*/) const override {}

 private:
  Rank nodes_;
  bool graded_;
};

}  // namespace

void Fabric::route_among(const Rivals& rivals, Rank from, Rank to, const Partner& partner,
                         std::vector<Use>& uses) const {
  const std::size_t first = uses.size();
  route(from, to, false, uses);
  if (uses.size() == first) return;
  constexpr Rank most_probes = 128;
  const Rank every = probing_stride(rivals.count, most_probes);
  std::vector<Use> theirs;
  for (Rank index = 0; index < rivals.count; index += every) {
    const Rank rival = rivals.first + index * rivals.stride;
    const Rank target = rival == from ? from : partner(rival);
    if (target < 0 || target == rival) continue;
    theirs.clear();
    route(rival, target, false, theirs);
    for (const Use& their : theirs) {
      for (std::size_t own = first; own < uses.size(); ++own)
        uses[own].share += uses[own].id == their.id ? static_cast<float>(every) * their.share : 0;
    }
  }
}

std::shared_ptr<const Fabric> make_fabric(const Network& network, Rank nodes, int node_links) {
  switch (network.shape) {
    case NetworkShape::fat_tree:
      return make_fat_tree(network, nodes, node_links);
    case NetworkShape::torus:
      return make_torus(network, nodes);
    case NetworkShape::dragonfly:
      return make_dragonfly(network.dragonfly, nodes);
    default:
      return std::make_shared<OpenFabric>(nodes, network.shape == NetworkShape::graded);
  }
}

}  // namespace collcast
