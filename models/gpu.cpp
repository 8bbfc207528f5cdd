#include "models/gpu.hpp"

#include <cmath>

#include "models/cost.hpp"

namespace collcast {

double ChunkFactors::at(double wire_bytes) const {
  constexpr double first_knot_bytes = 64;
  const double position =
      std::min<double>(std::log2(std::max(1.0, wire_bytes / first_knot_bytes)) / 2, knots - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(position), knots - 2);
  return factors.at(below) *
         std::pow(factors.at(below + 1) / factors.at(below), position - static_cast<double>(below));
}

const KernelCosts* Gpu::find(const KernelKind& kind) const {
  const auto found = std::ranges::find(kernels, kind, &KernelCosts::kind);
  return found == kernels.end() ? nullptr : &*found;
}

double nic_gbytes_of(const Physics& physics) {
  const double per_byte_us = physics.node.link.empty()
                                 ? host_link(physics, physics.best_model()).rank_per_byte_us
                                 : physics.node.link.at(max_bytes) / max_bytes;
  // A link that a file gives no cost is as good as infinitely fast.
  constexpr double least_per_byte_us = 1e-15;
  return 1e-3 / std::max(per_byte_us, least_per_byte_us);
}

std::shared_ptr<const GpuNode> gpu_node_of(const Physics& physics) {
  const std::shared_ptr<const Gpu>& gpu = physics.node.gpu;
  if (!gpu) return nullptr;
  GpuNode node{gpu->design, physics.node.nics, nic_gbytes_of(physics), physics.in_network, {}};
  for (const KernelCosts& kernel : gpu->kernels) node.kernels.push_back(kernel.kind);
  return std::make_shared<const GpuNode>(std::move(node));
}

std::shared_ptr<const Gpu> with_network_times(const Gpu& gpu, double fixed_factor) {
  const auto scaled = std::make_shared<Gpu>(gpu);
  for (KernelCosts& kernel : scaled->kernels) {
    kernel.network_hop_us *= fixed_factor;
    kernel.network_gap_us *= fixed_factor;
  }
  return scaled;
}

}  // namespace collcast
