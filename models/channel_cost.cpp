#include "models/channel_cost.hpp"

#include <cmath>

#include "models/call.hpp"
#include "models/gpu.hpp"

namespace collcast {
namespace {

constexpr double bytes_per_us_in_gbytes = 1e3;

/// The bytes that a GPU's links and a node's NICs carry, for each byte of the message that sets an
/// algorithm's pace.
struct Load {
  double links = 1;
  double nics = 1;
};

/// The channels run two trees, in which the inner nodes of one are the leaves of the other. Going
/// up, the busiest node then takes in half the vector on two nodes, three quarters on three, and
/// all of it on more, where it comes from two children.
Load tree_load(double links, Rank nodes) {
  if (nodes >= 4) return {links / 2, 0.5};
  return {links, nodes == 3 ? 0.75 : 0.5};
}

Load load_of(const Channels& channels, Rank nodes, Rank gpus) {
  const double own_share = 1.0 / gpus;
  if (channels.collective == Collective::reduce_scatter && channels.pattern != Pattern::ring) {
    // A switch returns only the receiver's part of all that went in.
    const double parts = nodes > 1 ? nodes : gpus;
    return {parts, parts};
  }
  const bool goes_both_ways = channels.collective == Collective::allreduce;
  switch (channels.pattern) {
    case Pattern::tree:
      return tree_load(1, nodes);
    case Pattern::nvls_tree:
      return tree_load((1 + own_share) / 2, nodes);
    case Pattern::nvls:
      return {goes_both_ways ? 1 + own_share : 1};
    case Pattern::collnet_chain:
    case Pattern::collnet_direct:
      return {(goes_both_ways ? 2 : 1) *
              (channels.pattern == Pattern::collnet_chain ? 1 : 1 - own_share)};
    case Pattern::point_to_point:
      return {1, static_cast<double>(gpus)};
    case Pattern::ring:
      break;
  }
  return {};
}

double wire_bytes_per_byte(Protocol protocol) {
  return protocol == Protocol::ll ? 2 : protocol == Protocol::ll128 ? 128.0 / 120 : 1;
}

/// One message in all the channels.
class Bundle {
 public:
  Bundle(const Physics& physics, const KernelCosts& kernel, const Channels& channels,
         const Term& term)
      : physics_(physics),
        gpu_(*physics.node.gpu),
        kernel_(kernel),
        channels_(channels),
        crossing_(static_cast<Crossing>(term.level)),
        bytes_(static_cast<double>(term.bytes)),
        nodes_(term.nodes),
        gpus_(term.leaders_per_node),
        load_(load_of(channels, nodes_, gpus_)) {}

  /// The channels all move at the rate of their slowest part. On several nodes that rate is charged
  /// where they leave the node, because a GPU's links and its NIC work side by side.
  [[nodiscard]] double gap_us() const {
    if (!leaves_node()) return nodes_ > 1 ? 0 : load_.links * bytes_ * link_per_byte_us();
    const double stream_us = bytes_ * std::max(gpus_ > 1 ? load_.links * link_per_byte_us() : 0,
                                               load_.nics * network_per_byte_us());
    // Each chunk but the first is posted while another is on its way.
    return stream_us + posting_us() * (bytes_ == 0 ? 1 : chunk_bytes() * spread() / bytes_);
  }

  /// Each channel passes a chunk on as soon as it is whole.
  [[nodiscard]] double transit_us() const {
    // Data that NVSwitch reduces is copied to where the switch can read it, and back again.
    const int stages = crossing_ == Crossing::from_node_switch && nodes_ == 1 &&
                               channels_.collective == Collective::allreduce
                           ? 3
                           : 1;
    const double per_byte_us =
        leaves_node() ? std::min(1.0, load_.nics) * network_per_byte_us() : link_per_byte_us();
    const double first_us = stages * chunk_bytes() * spread() * per_byte_us;
    return std::max(gap_us(), hop_us() + first_us);
  }

  /// Each rail has its own links between switches.
  [[nodiscard]] double network_link_us() const {
    if (crossing_ != Crossing::network) return 0;
    // An Alltoall's messages are each routed, so one does not stand for those of the other GPUs.
    const double load = channels_.pattern == Pattern::point_to_point ? 1 : load_.nics;
    const double rail_bytes =
        bytes_ * wire_bytes_per_byte(channels_.protocol) * load * sharers() / rails();
    return std::min(gap_us(), physics_.network.link.at(static_cast<Bytes>(rail_bytes)));
  }

 private:
  [[nodiscard]] bool leaves_node() const {
    return crossing_ == Crossing::network || crossing_ == Crossing::from_network_switch;
  }
  [[nodiscard]] double rails() const {
    return std::min<int>({physics_.node.nics, gpus_, channels_.count});
  }
  [[nodiscard]] double sharers() const {
    return Layout{.ranks_per_node = gpus_, .groups = channels_.groups}.sharers_of_a_nic(
        physics_.node.nics);
  }
  /// An Alltoall keeps the channels busy with different peers, and the others cut each message up.
  [[nodiscard]] double spread() const {
    return channels_.pattern == Pattern::point_to_point ? 1 : channels_.count;
  }
  [[nodiscard]] double chunk_bytes() const {
    return std::min(bytes_ / spread(),
                    static_cast<double>(largest_chunk_bytes(channels_.protocol)));
  }
  [[nodiscard]] double wire_chunk_bytes() const {
    return chunk_bytes() * wire_bytes_per_byte(channels_.protocol);
  }

  [[nodiscard]] double link_per_byte_us() const {
    return 1 / bytes_per_us_in_gbytes /
           std::min(kernel_.node_gbytes * gpu_.design.link_share(gpus_),
                    kernel_.node_channel_gbytes * channels_.count);
  }

  [[nodiscard]] double network_per_byte_us() const {
    double rail_gbytes = nic_gbytes_of(physics_);
    if (crossing_ == Crossing::from_network_switch) {
      rail_gbytes = std::min(rail_gbytes,
                             max_bytes / through_switches_us(max_bytes) / bytes_per_us_in_gbytes);
    }
    // Each GPU of an Alltoall has its own channels to the network.
    const Rank senders = channels_.pattern == Pattern::point_to_point ? gpus_ : 1;
    double gbytes = std::min(rail_gbytes * rails() * kernel_.nic_share / sharers(),
                             kernel_.network_channel_gbytes * channels_.count * senders);
    if (channels_.protocol == Protocol::ll)
      gbytes = std::min(gbytes, gpu_.ll_network_gbytes / channels_.groups);
    return 1 / bytes_per_us_in_gbytes / gbytes;
  }

  [[nodiscard]] double through_switches_us(Bytes bytes) const {
    return offload_us(physics_.in_network.value(), bytes, {nodes_, 1});
  }

  /// One thread of the host posts every channel's messages. Their waits overlap and its work does
  /// not, so the time lies between constant and proportional.
  [[nodiscard]] double posting_us() const {
    constexpr double usual_channels = 8;
    return kernel_.network_gap_us * gpu_.network_gap_by_chunk.at(wire_chunk_bytes()) *
           (channels_.pattern == Pattern::point_to_point
                ? 1
                : std::sqrt(channels_.count / usual_channels));
  }

  [[nodiscard]] double hop_us() const {
    if (!leaves_node()) return kernel_.node_hop_us;
    return kernel_.network_hop_us * gpu_.network_hop_by_chunk.at(wire_chunk_bytes()) +
           (crossing_ == Crossing::from_network_switch ? through_switches_us(1) : 0);
  }

  const Physics& physics_;
  const Gpu& gpu_;
  const KernelCosts& kernel_;
  Channels channels_;
  Crossing crossing_;
  double bytes_;
  Rank nodes_;
  Rank gpus_;
  Load load_;
};

}  // namespace

double channel_term_us(const Physics& physics, const Term& term) {
  const Channels channels = term.channels.value_or(Channels{});
  const KernelCosts* const kernel =
      physics.node.gpu ? physics.node.gpu->find({channels.pattern, channels.protocol}) : nullptr;
  if (kernel == nullptr) {
    throw Error("this machine has no GPU with costs for " + name_of(channels.pattern) + " under " +
                name_of(channels.protocol));
  }
  const Bundle bundle(physics, *kernel, channels, term);
  switch (term.kind) {
    case TermKind::call:
      return kernel->start_us;
    case TermKind::one_way:
      return bundle.transit_us();
    case TermKind::send_gap:
      return bundle.gap_us();
    case TermKind::network_link:
      return bundle.network_link_us();
    case TermKind::latency:
      return bundle.transit_us() - bundle.gap_us();
    default:
      return 0;
  }
}

std::string channel_parameter(const Term& term) {
  if (term.kind == TermKind::call) return gpu_start;
  if (term.kind == TermKind::network_link) return "network.link";
  const auto crossing = static_cast<Crossing>(term.level);
  return crossing == Crossing::node || crossing == Crossing::from_node_switch ? gpu_within_node
                                                                              : gpu_between_nodes;
}

}  // namespace collcast
