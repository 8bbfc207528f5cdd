#include "models/change.hpp"

#include "models/cost.hpp"
#include "models/gpu.hpp"

namespace collcast {
namespace {

double per_byte_us(double gbytes) { return 1e-3 / gbytes; }

double stream_per_byte_us(const Physics& physics) {
  return host_link(physics, physics.best_model()).rank_per_byte_us;
}

void mark_as_given(Physics& physics, const char* parameter) {
  physics.provenance[parameter] = {Origin::given, "an option", 0};
}

/// LogGP's transit time and its gap are each a curve, and change as any other does.
void scale_loggp(std::vector<LogGpSegment>& segments, double latency, double per_byte) {
  Curve transit;
  Curve gap;
  for (const LogGpSegment& each : segments) {
    transit.segments.push_back(as_alpha_beta(each));
    gap.segments.push_back(
        {each.from_bytes, each.gap_us - each.gap_per_byte_us, each.gap_per_byte_us});
  }
  const Curve new_transit = transit.over_other_link(latency, per_byte);
  const Curve new_gap = gap.over_other_link(latency, per_byte);
  for (std::size_t index = 0; index < segments.size(); ++index) {
    LogGpSegment& each = segments[index];
    const Segment& line = new_transit.segments[index];
    const double old_slope = transit.segments[index].per_byte_us;
    const double steeper = old_slope > 0 ? line.per_byte_us / old_slope : 1;
    each.gap_per_byte_us *= steeper;
    each.overhead_per_byte_us *= steeper;
    each.overhead_us *= latency;
    each.latency_us = line.at(1) - 2 * each.overhead_us;
    const Bytes start = std::max<Bytes>(1, each.from_bytes);
    each.gap_us =
        new_gap.segments[index].at(start) - static_cast<double>(start - 1) * each.gap_per_byte_us;
  }
}

void scale_links(Physics& physics, double latency, double per_byte) {
  if (latency == 1 && per_byte == 1) return;
  Level& level = physics.levels[physics.level_or_nearest(inter_node)];
  std::vector<Curve*> curves = level.sendrecv ? level.sendrecv->all() : std::vector<Curve*>();
  curves.insert(curves.end(), {&level.alpha_beta, &physics.node.link, &physics.network.link});
  for (Curve* const curve : curves) *curve = curve->over_other_link(latency, per_byte);
  scale_loggp(level.loggp, latency, per_byte);
  physics.network.hop_us *= latency;
  if (physics.node.gpu) physics.node.gpu = with_network_times(*physics.node.gpu, latency);
  if (physics.in_network) {
    physics.in_network->level_us *= latency;
    physics.in_network->link_per_byte_us *= per_byte;
  }
}

void change_node(Physics& physics, const Change& change) {
  Node& node = physics.node;
  node.sockets = change.sockets.value_or(node.sockets);
  if (change.cores_per_socket) node.cores_per_socket = change.cores_per_socket;
  if (change.node_memory_gbytes) {
    node.cores_per_memory.reset();
    node.memory = Curve::line(0, per_byte_us(*change.node_memory_gbytes));
    mark_as_given(physics, "node.memory");
  }
  if (change.nic_gbytes) {
    if (!physics.find_level(inter_node) || stream_per_byte_us(physics) == 0)
      throw Error("this machine has no rate between nodes for that of a card to replace");
    scale_links(physics, 1, per_byte_us(*change.nic_gbytes) / stream_per_byte_us(physics));
  }
  if (const auto gbytes = change.node_link_gbytes ? change.node_link_gbytes : change.nic_gbytes) {
    node.link = Curve::line(0, per_byte_us(*gbytes));
    mark_as_given(physics, "node.link");
  }
  node.nics = change.nics.value_or(node.nics);
  if (change.nics && node.link.empty()) node.link = Curve::line(0, stream_per_byte_us(physics));
}

void change_network(Physics& physics, const Change& change) {
  Network& network = physics.network;
  if (change.fat_tree_radix) {
    network.shape = NetworkShape::fat_tree;
    network.radix = *change.fat_tree_radix;
  } else if (!change.torus_shapes.empty()) {
    network.shape = NetworkShape::torus;
    network.torus_shapes = change.torus_shapes;
  } else if (change.dragonfly) {
    network.shape = NetworkShape::dragonfly;
    network.dragonfly = *change.dragonfly;
  }
  network.oversubscription = change.oversubscription.value_or(network.oversubscription);
  network.dragonfly.routing = change.routing.value_or(network.dragonfly.routing);
  network.dragonfly.allocation = change.allocation.value_or(network.dragonfly.allocation);
  if (change.hop_us) {
    // Nothing is known of the layout, and in a flat network no link is a further one.
    if (network.shape == NetworkShape::flat) network.shape = NetworkShape::graded;
    network.hop_us = *change.hop_us;
    mark_as_given(physics, "network.hop");
  }
  // Links between switches are of the same kind as those of the cards.
  if (network.has_links() && network.link.empty()) {
    network.link =
        physics.node.link.empty() ? Curve::line(0, stream_per_byte_us(physics)) : physics.node.link;
  }
  network.check();
}

}  // namespace

void Change::apply_to(Physics& physics) const {
  if (switches) {
    physics.in_network = switches->device;
    std::erase_if(physics.provenance,
                  [](const auto& entry) { return entry.first.starts_with("in_network"); });
    physics.provenance.insert(switches->provenance.begin(), switches->provenance.end());
  }
  change_node(physics, *this);
  change_network(physics, *this);
  scale_links(physics, latency_scale, 1 / bandwidth_scale);
}

}  // namespace collcast
