#include "collectives/libraries/nccl/kernels.hpp"

#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/gpu_algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::nccl {
namespace {

bool is_rooted(Collective collective) {
  return collective == Collective::bcast || collective == Collective::reduce;
}

std::optional<std::string> obstacle_to_nvls(Pattern pattern, const Problem& problem) {
  const GpuNode& node = node_of(problem);
  const Layout& layout = problem.layout;
  const GpuGeneration generation = node.design.generation;
  if (generation < GpuGeneration::hopper || generation == GpuGeneration::cdna ||
      !node.design.is_switched())
    return "needs Hopper or a later GPU, and NVSwitch";
  if (layout.ranks_per_node < 2) return "needs several GPUs in a node; give --ppn";
  if (layout.ranks_per_node == 2 && problem.library.version < 228)
    return "needs more than 2 GPUs in a node before version 2.28";
  if (layout.nodes() == 1 && pattern == Pattern::nvls_tree) return "needs several nodes";
  if (layout.nodes() > 1 && node.nics < 2) return "needs at least 2 NICs in a node";
  const Datatype type = problem.datatype;
  const bool sums = type != Datatype::int8 && type != Datatype::int16 &&
                    (type != Datatype::float8 || generation >= GpuGeneration::blackwell);
  const bool compares = sums && type != Datatype::float32 && type != Datatype::float64;
  const bool can_reduce =
      problem.op == Op::sum ? sums : compares && (problem.op == Op::min || problem.op == Op::max);
  if (is_reduction(problem.collective) && !can_reduce)
    return "needs NVSwitch, which has no " + name_of(problem.op) + " of " + name_of(type);
  return std::nullopt;
}

std::optional<std::string> obstacle_to_collnet(Pattern pattern, const Problem& problem) {
  constexpr Rank most_gpus = 8;
  const GpuNode& node = node_of(problem);
  const Layout& layout = problem.layout;
  if (layout.nodes() == 1) return "needs several nodes";
  if (!node.switches)
    return "needs switches that reduce between nodes; add some with --in-network sharp-v3";
  if (layout.ranks_per_node > most_gpus) return "serves at most 8 GPUs in a node";
  if (pattern == Pattern::collnet_direct && !node.design.is_switched()) return "needs NVSwitch";
  if (is_sized_per_block(problem.collective) && layout.ranks_per_node > node.nics)
    return "needs a NIC for each GPU in " + name_of(problem.collective);
  // NCCL hands the switches one chunk at a time, and has its own least number of nodes.
  const auto limit = offload_obstacle(*node.switches, problem.collective, 1,
                                      std::max(layout.nodes(), node.switches->min_nodes),
                                      problem.datatype, problem.op);
  if (limit) return "cannot run: " + *limit;
  return std::nullopt;
}

std::optional<std::string> reason_against(const KernelKind& kernel, const Problem& problem) {
  const Pattern pattern = kernel.pattern;
  if (!serves(pattern, problem.collective)) return "has no " + name_of(problem.collective);
  if (std::ranges::count(kernel_kinds, kernel) == 0) return "runs only under the protocol simple";
  if (const int since = first_version(pattern); problem.library.version < since)
    return "came with version 2." + std::to_string(since % 100);
  if (pattern == Pattern::nvls || pattern == Pattern::nvls_tree) {
    if (auto reason = obstacle_to_nvls(pattern, problem)) return reason;
  }
  if (uses_collnet(pattern, problem.layout)) {
    if (auto reason = obstacle_to_collnet(pattern, problem)) return reason;
  }
  if (std::ranges::count(node_of(problem).kernels, kernel) == 0)
    return "under " + name_of(kernel.protocol) + " is off on this machine";
  return std::nullopt;
}

/// Each channel must have enough data for all its threads.
int channels_in_use(const KernelKind& kernel, const Problem& problem) {
  const int most = most_channels(problem);
  if (kernel.pattern == Pattern::point_to_point) return most;
  Bytes least_bytes = kernel.protocol == Protocol::ll      ? 4 * kibibyte
                      : kernel.protocol == Protocol::ll128 ? 5 * kibibyte
                                                           : 32 * kibibyte;
  if (kernel == KernelKind{Pattern::ring, Protocol::ll}) least_bytes *= problem.ranks();
  return static_cast<int>(std::clamp<Bytes>(whole_bytes(problem) / least_bytes, 1, most));
}

/// The links on the longest way up.
std::int64_t stages_of(Pattern pattern, const Layout& layout) {
  constexpr int through_a_switch = 3;
  if (pattern == Pattern::ring) return layout.ranks - 1;
  const bool has_chain = pattern == Pattern::tree || pattern == Pattern::collnet_chain;
  const bool has_tree = pattern == Pattern::tree || pattern == Pattern::nvls_tree;
  return (has_chain ? layout.ranks_per_node : through_a_switch) +
         (has_tree ? log2_ceil(layout.nodes()) : 0);
}

/// A pipeline halves its chunks until there are enough to fill it twice over.
Bytes segment_bytes_of(const KernelKind& kernel, const Problem& problem, int channels) {
  constexpr Bytes least_chunk_bytes = 32 * kibibyte;
  const std::int64_t wanted = 2 * stages_of(kernel.pattern, problem.layout);
  Bytes chunk_bytes = largest_chunk_bytes(kernel.protocol);
  // A ring never does.
  while (kernel.pattern != Pattern::ring && chunk_bytes > least_chunk_bytes &&
         problem.bytes() / channels / chunk_bytes < wanted)
    chunk_bytes /= 2;
  return chunk_bytes * channels;
}

Schedule ring_schedule(const Problem& problem) {
  using namespace algorithms;
  switch (problem.collective) {
    case Collective::allgather:
      return allgather_ring(problem);
    case Collective::reduce_scatter:
      return reduce_scatter_ring(problem);
    case Collective::bcast:
      return bcast_pipeline(problem);
    case Collective::reduce:
      return reduce_pipeline(problem);
    default:
      break;
  }
  // NCCL runs every step even if the vector is shorter than the ring.
  const Rank ranks = problem.ranks();
  const Range whole{0, problem.count};
  const SizeBounds sizes{whole.count / ranks, ceil_div(whole.count, ranks)};
  const auto lap = [=](Rank ahead, Arrival arrival) {
    const auto part = [=](std::int64_t step, Rank rank) {
      return part_of(whole, ranks, wrap(rank + ahead - step, ranks));
    };
    return ring_steps(ranks, ranks - 1, part, sizes, arrival);
  };
  return Schedule{problem}.then(lap(0, Arrival::reduce_left)).then(lap(1, Arrival::keep));
}

Schedule one_channel(Pattern pattern, const Problem& problem) {
  using namespace algorithms;
  switch (pattern) {
    case Pattern::tree:
      return gpu_tree(problem);
    case Pattern::nvls:
      return gpu_nvls(problem);
    case Pattern::nvls_tree:
      return gpu_nvls_tree(problem);
    case Pattern::collnet_chain:
      return gpu_collnet_chain(problem);
    case Pattern::collnet_direct:
      return gpu_collnet_direct(problem);
    case Pattern::point_to_point:
      return gpu_alltoall(problem);
    case Pattern::ring:
      break;
  }
  return ring_schedule(problem);
}

}  // namespace

const GpuNode& node_of(const Problem& problem) {
  static const GpuNode usual;
  return problem.gpus ? *problem.gpus : usual;
}

bool serves(Pattern pattern, Collective collective) {
  if (collective == Collective::alltoall) return pattern == Pattern::point_to_point;
  if (collective == Collective::allreduce) return pattern != Pattern::point_to_point;
  if (is_rooted(collective)) return pattern == Pattern::ring;
  return (collective == Collective::allgather || collective == Collective::reduce_scatter) &&
         (pattern == Pattern::ring || pattern == Pattern::nvls ||
          pattern == Pattern::collnet_direct);
}

bool uses_collnet(Pattern pattern, const Layout& layout) {
  return pattern == Pattern::collnet_chain || pattern == Pattern::collnet_direct ||
         (pattern == Pattern::nvls && layout.nodes() > 1);
}

int first_version(Pattern pattern) {
  switch (pattern) {
    case Pattern::collnet_chain:
    case Pattern::collnet_direct:
      return 214;
    case Pattern::nvls:
      return 217;
    case Pattern::nvls_tree:
      return 218;
    default:
      return 0;
  }
}

std::optional<std::string> obstacle_to(const KernelKind& kernel, const Problem& problem) {
  const std::optional<std::string> reason = reason_against(kernel, problem);
  if (!reason) return std::nullopt;
  const bool is_alltoall = kernel.pattern == Pattern::point_to_point;
  return (is_alltoall ? "alltoall" : name_of(kernel.pattern)) + " " + *reason;
}

int most_channels(const Problem& problem) {
  const GpuNode& node = node_of(problem);
  if (problem.layout.nodes() == 1) return node.design.node_channels;
  return static_cast<int>(std::min<std::int64_t>(
      node.design.node_channels,
      std::int64_t{node.design.rail_channels} * node.rails(problem.layout.ranks_per_node)));
}

Schedule kernel_schedule(const KernelKind& kernel, Problem problem) {
  const int channels = channels_in_use(kernel, problem);
  const bool is_pipeline = kernel.pattern == Pattern::ring
                               ? is_rooted(problem.collective)
                               : problem.collective == Collective::allreduce;
  problem.segment_bytes = is_pipeline ? segment_bytes_of(kernel, problem, channels) : 0;
  problem.fanout.reset();
  problem.protocol = kernel.protocol;
  // It follows the nodes, however their ranks are numbered.
  problem.layout.placement = Placement::block;
  Schedule schedule = one_channel(kernel.pattern, problem);
  schedule.algorithm =
      kernel.pattern == Pattern::point_to_point ? "linear" : name_of(kernel.pattern);
  schedule.channels = Channels{kernel.pattern, kernel.protocol, problem.collective,
                               static_cast<std::uint8_t>(channels)};
  return schedule;
}

}  // namespace collcast::nccl
