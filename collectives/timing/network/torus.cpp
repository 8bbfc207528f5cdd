#include <cstdlib>
#include <numeric>

#include "collectives/timing/network/fabric.hpp"

namespace collcast {
namespace {

double nodes_in(const std::vector<Rank>& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<>());
}

/// The smallest declared shape that holds the job; beyond them all, the largest, grown evenly.
std::vector<Rank> torus_for(std::vector<std::vector<Rank>> shapes, Rank nodes) {
  std::ranges::sort(shapes, {}, nodes_in);
  const auto fitting = std::ranges::lower_bound(shapes, static_cast<double>(nodes), {}, nodes_in);
  std::vector<Rank> shape = fitting == shapes.end() ? shapes.back() : *fitting;
  while (nodes_in(shape) < nodes) *std::ranges::min_element(shape) *= 2;
  return shape;
}

/// Routes one dimension after another. Each node has a link in each direction of each dimension.
class Torus : public Fabric {
 public:
  Torus(const Network& network, Rank nodes)
      : nodes_(nodes), lengths_(torus_for(network.torus_shapes, nodes)) {}

  [[nodiscard]] int extra_hops(Rank from, Rank to) const override {
    int hops = 0;
    for (const Rank length : lengths_) {
      hops += std::abs(ring_distance(from % length, to % length, length));
      from /= length;
      to /= length;
    }
    return std::max(0, hops - 1);
  }
  /// There is no switch above the nodes, so the tree reaches the farthest one link by link.
  [[nodiscard]] int reduction_hops() const override {
    int farthest = 0;
    std::int64_t stride = 1;
    for (const Rank length : lengths_) {
      farthest += static_cast<int>(std::min<std::int64_t>(length, ceil_div(nodes_, stride)) / 2);
      stride *= length;
    }
    return 2 * std::max(0, farthest - 1);
  }
  [[nodiscard]] Rank period() const override { return nodes_; }
  [[nodiscard]] bool is_shared() const override { return true; }
  [[nodiscard]] double route_length() const override {
    return std::accumulate(lengths_.begin(), lengths_.end(), 0.0) / 8;
  }

  void route(Rank from, Rank to, bool /*senders_side*/, std::vector<Use>& uses) const override {
    Rank node = from;
    each_leg(from, to, [&](const Leg& leg) {
      Rank position = leg.position;
      for (Rank hop = 0; hop < leg.hops; ++hop) {
        uses.push_back({Resource::network_link, 2 * lengths_.size() * node + leg.port});
        Rank next = position + leg.direction;
        if (next < 0 || next == leg.length) next -= leg.direction * leg.length;
        node += (next - position) * leg.stride;
        position = next;
      }
    });
  }

  /// The links of one direction are alike, so a leg is as slow as the busiest that it crosses.
  void route_for_all(Rank from, Rank to, const Partner& partner,
                     std::vector<Use>& uses) const override {
    each_leg(from, to, [&](const Leg& leg) {
      uses.push_back({Resource::network_link, leg.port, busiest_load(from, leg, partner)});
    });
  }

 private:
  /// The part of a route that lies in one dimension.
  struct Leg {
    Rank length;
    Rank stride;  ///< Between the numbers of neighbours.
    Rank position;
    Rank direction;
    Rank hops;
    std::size_t port;
  };

  template <typename Visit>
  void each_leg(Rank from, Rank to, const Visit& visit) const {
    Rank stride = 1;
    std::size_t port = 0;
    for (const Rank length : lengths_) {
      const Rank position = from / stride % length;
      const Rank distance = ring_distance(position, to / stride % length, length);
      if (distance != 0) {
        visit(Leg{length, stride, position, distance > 0 ? 1 : -1, std::abs(distance),
                  port + (distance > 0 ? 0 : 1)});
      }
      stride *= length;
      port += 2;
    }
  }

  /// The rivals are the nodes in line with the sender, up to twice the leg's length behind it.
  [[nodiscard]] float busiest_load(Rank from, const Leg& leg, const Partner& partner) const {
    constexpr Rank most_links = 16;
    constexpr Rank most_rivals = 192;
    const Rank links = std::min(leg.hops, most_links);
    const Rank rivals = std::min(leg.length, 3 * leg.hops);
    const Rank every = probing_stride(rivals, most_rivals);
    std::array<Rank, most_links> loads{};
    for (Rank ahead = leg.hops - rivals; ahead < leg.hops; ahead += every) {
      const Rank position = (leg.position + leg.direction * ahead + leg.length) % leg.length;
      const Rank rival = from + (position - leg.position) * leg.stride;
      const Rank target = ahead == 0 || rival >= nodes_ ? -1 : partner(rival);
      if (target < 0) continue;
      const Rank hops =
          leg.direction * ring_distance(position, target / leg.stride % leg.length, leg.length);
      for (Rank index = 0; index < links; ++index) {
        const Rank link = links == 1 ? 0 : index * (leg.hops - 1) / (links - 1);
        loads[index] += (link - ahead + leg.length) % leg.length < hops ? every : 0;
      }
    }
    return static_cast<float>(1 + std::ranges::max(loads));
  }

  Rank nodes_;
  std::vector<Rank> lengths_;
};

}  // namespace

std::shared_ptr<const Fabric> make_torus(const Network& network, Rank nodes) {
  return std::make_shared<Torus>(network, nodes);
}

}  // namespace collcast
