#include "fit/gpu/gpu_adjustments.hpp"

#include "models/channel_cost.hpp"
#include "models/gpu.hpp"

namespace collcast {
namespace {

/// Deviations of a cost's logarithm from the preset's.
struct GpuSpread {
  double all;
  double protocol;
  double kernel;
};

class GpuDialList {
 public:
  explicit GpuDialList(const Gpu& gpu) : gpu_(gpu) {}

  void add_cost(const char* parameter, const std::vector<double KernelCosts::*>& members,
                const GpuSpread& spread) {
    const auto add_for = [&](double deviation, std::function<bool(const KernelKind&)> is_turned) {
      add(parameter, deviation,
          [members, is_turned = std::move(is_turned)](Gpu& gpu, double factor) {
            for (KernelCosts& kernel : gpu.kernels) {
              if (!is_turned(kernel.kind)) continue;
              for (const auto member : members) kernel.*member *= factor;
            }
          });
    };
    add_for(spread.all, [](const KernelKind&) { return true; });
    for (const Protocol protocol : {Protocol::ll, Protocol::ll128, Protocol::simple})
      add_for(spread.protocol, [=](const KernelKind& kind) { return kind.protocol == protocol; });
    for (const KernelCosts& kernel : gpu_.kernels)
      add_for(spread.kernel, [own = kernel.kind](const KernelKind& kind) { return kind == own; });
  }

  /// A random walk from the smallest chunk up.
  void add_steps(ChunkFactors Gpu::*member, double deviation) {
    for (std::size_t first = 1; first < ChunkFactors::knots; ++first) {
      add(gpu_between_nodes, deviation, [=](Gpu& gpu, double factor) {
        for (std::size_t knot = first; knot < ChunkFactors::knots; ++knot)
          (gpu.*member).factors.at(knot) *= factor;
      });
    }
  }

  void add(const char* parameter, double deviation, std::function<void(Gpu&, double)> turn) {
    if (deviation == 0) return;
    adjustments.push_back(
        {parameter, deviation, [turn = std::move(turn)](Machine& machine, double factor) {
           const auto gpu = std::make_shared<Gpu>(*machine.node.gpu);
           turn(*gpu, factor);
           machine.node.gpu = gpu;
         }});
  }

  std::vector<GpuAdjustment> adjustments;

 private:
  const Gpu& gpu_;
};

}  // namespace

std::vector<GpuAdjustment> gpu_adjustments(const Machine& machine,
                                           const std::set<Parameter>& in_use) {
  const bool between_nodes = in_use.contains(gpu_kernels(true));
  if (!between_nodes && !in_use.contains(gpu_kernels(false))) return {};
  using Costs = KernelCosts;
  GpuDialList list(*machine.node.gpu);
  // Nodes of one kind are much alike, though hosts and releases start kernels at different speeds.
  list.add_cost(gpu_start, {&Costs::start_us}, {0.5, 0.2, 0.1});
  list.add_cost(gpu_within_node, {&Costs::node_hop_us}, {0.4, 0.2, 0.1});
  list.add_cost(gpu_within_node, {&Costs::node_gbytes}, {0.15, 0.1, 0.1});
  list.add_cost(gpu_within_node, {&Costs::node_channel_gbytes}, {0.3, 0.3, 0});
  if (!between_nodes) return std::move(list.adjustments);
  // Networks and their plug-ins differ severalfold.
  list.add_cost(gpu_between_nodes, {&Costs::network_hop_us, &Costs::network_gap_us}, {1, 0.3, 0.2});
  list.add_cost(gpu_between_nodes, {&Costs::network_gap_us}, {0.5, 0, 0});
  list.add_cost(gpu_between_nodes, {&Costs::nic_share}, {0.5, 0.1, 0.1});
  list.add_cost(gpu_between_nodes, {&Costs::network_channel_gbytes}, {0.15, 0.5, 0});
  list.add(gpu_between_nodes, 0.5,
           [](Gpu& gpu, double factor) { gpu.ll_network_gbytes *= factor; });
  list.add_steps(&Gpu::network_hop_by_chunk, 0.3);
  list.add_steps(&Gpu::network_gap_by_chunk, 0.2);
  return std::move(list.adjustments);
}

}  // namespace collcast
