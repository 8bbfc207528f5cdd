#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/channels.hpp"
#include "models/in_network.hpp"
#include "models/vocabulary.hpp"

// A node of GPUs: what its library sees of it, and what each way of moving data costs. See
// docs/gpus.md.
namespace collcast {

using Pattern = Channels::Pattern;

template <>
struct Vocabulary<Pattern> {
  static constexpr std::string_view what = "GPU algorithm";
  static constexpr auto spellings =
      std::to_array<Spelling<Pattern>>({{Pattern::ring, "ring"},
                                        {Pattern::tree, "tree"},
                                        {Pattern::nvls, "nvls"},
                                        {Pattern::nvls_tree, "nvls_tree"},
                                        {Pattern::collnet_chain, "collnet_chain"},
                                        {Pattern::collnet_direct, "collnet_direct"},
                                        {Pattern::point_to_point, "point_to_point"}});
};

/// NVIDIA's in order, then AMD's.
enum class GpuGeneration : std::uint8_t { volta, ampere, hopper, blackwell, cdna };

template <>
struct Vocabulary<GpuGeneration> {
  static constexpr std::string_view what = "GPU generation";
  static constexpr auto spellings =
      std::to_array<Spelling<GpuGeneration>>({{GpuGeneration::volta, "volta"},
                                              {GpuGeneration::ampere, "ampere"},
                                              {GpuGeneration::hopper, "hopper"},
                                              {GpuGeneration::blackwell, "blackwell"},
                                              {GpuGeneration::cdna, "cdna"}});
};

constexpr int most_gpu_channels = 128;

/// What is built in, and no fit changes. The defaults are those of an H100.
struct GpuDesign {
  GpuGeneration generation = GpuGeneration::hopper;
  Rank per_node = 8;
  /// The peers over which a GPU's links are divided; 1 if they all lead to a switch.
  Rank link_peers = 1;
  int node_channels = 24;  ///< That a job within one node runs.
  int rail_channels = 2;   ///< That a larger job runs for each NIC that it uses.

  [[nodiscard]] bool is_switched() const { return link_peers == 1; }
  /// The share of its links that a GPU can use among so many in its node.
  [[nodiscard]] double link_share(Rank gpus) const {
    return std::clamp(gpus - 1, 1, link_peers) / static_cast<double>(link_peers);
  }
};

/// One algorithm under one protocol.
struct KernelKind {
  Pattern pattern = Pattern::ring;
  Protocol protocol = Protocol::simple;

  bool operator==(const KernelKind&) const = default;
};

/// All that exist, in the order in which NCCL breaks ties.
inline constexpr auto kernel_kinds = std::to_array<KernelKind>({{Pattern::tree, Protocol::ll},
                                                                {Pattern::tree, Protocol::ll128},
                                                                {Pattern::tree},
                                                                {Pattern::ring, Protocol::ll},
                                                                {Pattern::ring, Protocol::ll128},
                                                                {Pattern::ring},
                                                                {Pattern::collnet_direct},
                                                                {Pattern::collnet_chain},
                                                                {Pattern::nvls},
                                                                {Pattern::nvls_tree},
                                                                {Pattern::point_to_point}});

/// Rates are of payload, one way.
struct KernelCosts {
  KernelKind kind;
  double start_us = 0;
  double node_hop_us = 0;
  double network_hop_us = 0;
  double network_gap_us = 0;          ///< To post a message to another node, in 8 channels.
  double node_gbytes = 0;             ///< Of all a GPU's channels together.
  double node_channel_gbytes = 0;     ///< Of one channel.
  double network_channel_gbytes = 0;  ///< Of one that leaves the node.
  double nic_share = 0;               ///< Of a NIC's rate.
};

/// A factor that depends on a chunk's size on the wire, because networks switch protocol too. It
/// is set at 64 B and every fourth multiple up to 1 MiB, and interpolated on logarithmic axes.
struct ChunkFactors {
  static constexpr std::size_t knots = 8;
  std::array<double, knots> factors = {1, 1, 1, 1, 1, 1, 1, 1};

  [[nodiscard]] double at(double wire_bytes) const;
};

struct Gpu {
  GpuDesign design;
  std::vector<KernelCosts> kernels;
  ChunkFactors network_hop_by_chunk;
  ChunkFactors network_gap_by_chunk;
  /// The most that a node sends under LL, whose data passes through the host's memory.
  double ll_network_gbytes = 0;

  /// Null if this GPU cannot run it.
  [[nodiscard]] const KernelCosts* find(const KernelKind& kind) const;
};

/// What a GPU library knows of a machine when it chooses an algorithm. The defaults are those of a
/// node of H100s with 400 Gb/s for each.
struct GpuNode {
  GpuDesign design;
  int nics = 8;
  double nic_gbytes = 50;
  std::optional<InNetwork> switches;
  /// Those that have costs.
  std::vector<KernelKind> kernels = {kernel_kinds.begin(), kernel_kinds.end()};

  /// The NICs that so many of a node's GPUs can use.
  [[nodiscard]] int rails(Rank gpus) const { return std::min(nics, gpus); }
};

/// Null unless the machine has GPUs.
std::shared_ptr<const GpuNode> gpu_node_of(const Physics& physics);

double nic_gbytes_of(const Physics& physics);

/// With every fixed time between nodes multiplied. The rates there follow the NICs'.
std::shared_ptr<const Gpu> with_network_times(const Gpu& gpu, double fixed_factor);

/// The most payload that one channel passes on at once.
constexpr Bytes largest_chunk_bytes(Protocol protocol) {
  return protocol == Protocol::ll ? 32 * kibibyte : 512 * kibibyte;
}

}  // namespace collcast
