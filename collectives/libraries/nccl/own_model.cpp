// The constants are those of NCCL 2.30, in src/graph/tuning.cc. RCCL has tables of its own; it is
// taken to choose as NCCL does on Hopper. Times are in µs and rates in GB/s.
#include "collectives/libraries/nccl/own_model.hpp"

#include <bit>
#include <limits>

#include "collectives/algorithms/patterns.hpp"

namespace collcast::nccl {
namespace {

using ByProtocol = std::array<double, 3>;
/// On one node, on two, and on more.
using ByNodes = std::array<double, 3>;

struct GenerationLimits {
  double links;    ///< What the search for channels counts a GPU's links as.
  double channel;  ///< The most that it gives one channel within a node.
  double ll;       ///< On one node.
  double ring_ll128;
  ByNodes tree;
  ByNodes tree_ll128;
  ByNodes nvls_tree;
  double nvls_efficiency;
};

const GenerationLimits& limits_of(GpuGeneration generation) {
  static constexpr auto limits = std::to_array<GenerationLimits>({
      {120, 40, 39, 20, {26.5, 18.5, 10}, {20, 20, 20}, {}, 0},
      {240, 40, 87.7, 20, {24, 23.6, 17.8}, {20, 20, 20}, {}, 0},
      {360, 60, 141, 36.7, {38.7, 41.4, 36}, {36.7, 36.7, 29}, {0, 57.7, 45.5}, 0.85},
      {640, 90, 282, 40, {70, 42.8, 24}, {55.6, 31.67, 20}, {0, 96, 80}, 0.74},
  });
  return limits.at(static_cast<std::size_t>(
      generation == GpuGeneration::cdna ? GpuGeneration::hopper : generation));
}

/// The share of its rate that a tree reaches, in tenths, for each doubling from 64 B to below 512
/// MiB.
double tree_correction(Protocol protocol, Bytes bytes) {
  static constexpr std::array<std::array<int, 23>, 3> tenths = {{
      {10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10},
      {10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10},
      {9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9},
  }};
  constexpr Bytes first_bytes = 64;
  const auto doublings =
      static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(bytes / first_bytes)));
  const auto& row = tenths.at(static_cast<std::size_t>(protocol));
  return doublings == 0 || doublings > row.size() ? 1 : row.at(doublings - 1) / 10.0;
}

class OwnModel {
 public:
  OwnModel(const KernelKind& kernel, const Problem& problem)
      : pattern_(kernel.pattern),
        protocol_(kernel.protocol),
        problem_(problem),
        node_(node_of(problem)),
        limits_(limits_of(node_.design.generation)),
        nodes_(problem.layout.nodes()),
        gpus_(problem.layout.ranks_per_node),
        scale_(static_cast<std::size_t>(std::min(nodes_, 3) - 1)),
        is_allreduce_(problem.collective == Collective::allreduce),
        steps_(is_allreduce_                            ? 2.0 * (problem.ranks() - 1)
               : is_sized_per_block(problem.collective) ? problem.ranks() - 1
                                                        : problem.ranks()) {
    find_channels();
  }

  [[nodiscard]] double time_us() const {
    constexpr double bytes_per_us = 1e3;
    return latency_us() + static_cast<double>(whole_bytes(problem_)) / (bytes_per_us * gbytes());
  }

 private:
  [[nodiscard]] double of(const ByProtocol& values) const {
    return values.at(static_cast<std::size_t>(protocol_));
  }

  /// Stands for NCCL's search of the node: a channel for each rail, as fast as links and NIC allow.
  void find_channels() {
    constexpr double counted_share_of_nic = 0.96;
    const bool is_nvls = pattern_ == Pattern::nvls || pattern_ == Pattern::nvls_tree;
    const double links = limits_.links * node_.design.link_share(gpus_);
    if (nodes_ == 1) {
      channels_ = is_nvls ? gpus_ : std::max(1, node_.design.node_channels / 2);
      inside_ = outside_ = is_nvls ? limits_.channel : links / channels_;
      return;
    }
    channels_ = node_.rails(gpus_);
    const double each = gpus_ == 1 || is_nvls ? limits_.channel : links / channels_;
    outside_ = std::min(counted_share_of_nic * node_.nic_gbytes, each);
    inside_ =
        pattern_ == Pattern::ring ? outside_ : std::min({2 * outside_, each, limits_.channel});
  }

  [[nodiscard]] double ll_limit() const {
    constexpr ByNodes with_intel_hosts = {0, 39, 20.4};
    return nodes_ == 1 ? limits_.ll : with_intel_hosts.at(scale_);
  }

  [[nodiscard]] double nvls_gbytes() const {
    const double inside = inside_ * limits_.nvls_efficiency * (channels_ - 1) / channels_ *
                          (is_allreduce_ ? 2 : (gpus_ - 1.0) / gpus_);
    if (pattern_ == Pattern::nvls)
      return channels_ * std::min(inside, outside_) *
             (is_allreduce_ ? problem_.ranks() / steps_ : 1);
    const bool is_corrected = node_.design.generation == GpuGeneration::blackwell;
    return channels_ * problem_.ranks() / steps_ *
           std::min({inside, outside_ * (nodes_ == 2 ? 2 : 1), limits_.nvls_tree.at(scale_)}) *
           (is_corrected ? tree_correction(protocol_, whole_bytes(problem_)) : 1);
  }

  /// Of the whole buffer.
  [[nodiscard]] double gbytes() const {
    const double raw = channels_ * (nodes_ <= 2 ? inside_ : outside_);
    switch (pattern_) {
      case Pattern::ring:
        return problem_.ranks() / steps_ *
               of({std::min(raw / 2, ll_limit()),
                   std::min(0.92 * raw, channels_ * limits_.ring_ll128), raw});
      case Pattern::tree: {
        const double rate = std::min(0.92 * raw, channels_ * limits_.tree.at(scale_));
        const double ll128 = rate * (nodes_ == 1 ? 7.0 / 9 : 15.0 / 16);
        return tree_correction(protocol_, whole_bytes(problem_)) / 2 *
               of({std::min(rate / 3.8, ll_limit()),
                   std::min(ll128, channels_ * limits_.tree_ll128.at(scale_)), rate});
      }
      case Pattern::collnet_chain:
        return channels_ * inside_ / 2;
      case Pattern::collnet_direct:
        if (!is_allreduce_) return gpus_ * std::min(inside_, 0.9 * outside_);
        return channels_ * inside_ / (1 + 1.0 * gpus_ / channels_) *
               (node_.design.generation >= GpuGeneration::hopper ? 0.85 : 1);
      default:
        return nvls_gbytes();
    }
  }

  [[nodiscard]] ByProtocol tree_hops_us(bool between_nodes) const {
    const int version = problem_.library.version;
    const bool has_slow_simple = version < 223 && version != 218;
    return between_nodes ? ByProtocol{5, 8.5, has_slow_simple ? 28. : 14.}
                         : ByProtocol{0.6, 1.25, has_slow_simple ? 28. : 4.};
  }

  [[nodiscard]] double ring_latency_us() const {
    const double start_us = of({6.6, 14, 8.4});
    double inside_us = of({0.6, 1.9, 3.4});
    const double outside_us = gpus_ == 1 ? of(tree_hops_us(true)) : of({2.7, 4, 14});
    if (!is_allreduce_ && !is_sized_per_block(problem_.collective))
      return start_us + (nodes_ == 1 ? inside_us : of({2.7, 4, 14}));
    if (nodes_ > 1) inside_us = std::max(inside_us, of({1, 1, 3}));
    const double crossings = (is_allreduce_ ? 2 : 1) * (nodes_ - 1);
    const double sum_us = start_us + (steps_ - crossings) * inside_us + crossings * outside_us;
    constexpr Bytes plateau_bytes = 64;
    const bool is_on_plateau =
        protocol_ == Protocol::simple && nodes_ > 1 && is_allreduce_ &&
        whole_bytes(problem_) / most_channels(problem_) / problem_.ranks() >= plateau_bytes;
    if (!is_on_plateau) return sum_us;
    return sum_us * (node_.design.generation == GpuGeneration::volta ? 1.9 : 1.4);
  }

  [[nodiscard]] double latency_us() const {
    const double others = gpus_ - 1;
    const double depth = log2_floor(nodes_);
    switch (pattern_) {
      case Pattern::ring:
        return ring_latency_us();
      case Pattern::tree:
        return of({6.8, 14, 8.4}) +
               2 * (others * of(tree_hops_us(false)) + depth * of(tree_hops_us(true)));
      case Pattern::collnet_chain:
        return 2 * others * 2.8 + 30;
      case Pattern::collnet_direct:
        return 2 * (std::min(1.0, others) * 3.7 + 0.4 * others) + 31;
      case Pattern::nvls_tree:
        return 25 + 2 * depth * 20.9;
      default:
        return nodes_ == 1 ? 25 : 25 + 18;
    }
  }

  Pattern pattern_;
  Protocol protocol_;
  const Problem& problem_;
  const GpuNode& node_;
  const GenerationLimits& limits_;
  Rank nodes_;
  Rank gpus_;
  std::size_t scale_;
  bool is_allreduce_;
  double steps_;
  int channels_ = 1;    ///< That the search finds. Twice as many are run.
  double inside_ = 0;   ///< One channel's rate within a node,
  double outside_ = 0;  ///< and between nodes.
};

}  // namespace

double expected_us(const KernelKind& kernel, const Problem& problem) {
  return OwnModel(kernel, problem).time_us();
}

std::optional<KernelKind> own_choice(const Problem& problem, std::optional<Pattern> pattern) {
  std::optional<KernelKind> best;
  double best_us = std::numeric_limits<double>::infinity();
  for (const KernelKind& kernel : kernel_kinds) {
    const bool is_open =
        pattern ? kernel.pattern == *pattern : !uses_collnet(kernel.pattern, problem.layout);
    if (!is_open || kernel.protocol != problem.protocol.value_or(kernel.protocol) ||
        obstacle_to(kernel, problem))
      continue;
    if (kernel.pattern == Pattern::point_to_point || problem.ranks() == 1) return kernel;
    // A long chain of fp8 sums loses precision, so NCCL takes the ring only if nothing else runs.
    const bool is_last_resort = kernel.pattern == Pattern::ring &&
                                problem.datatype == Datatype::float8 && problem.ranks() > 8;
    if (const double time_us = expected_us(kernel, problem) * (is_last_resort ? 1024 : 1);
        time_us < best_us) {
      best = kernel;
      best_us = time_us;
    }
  }
  return best;
}

std::vector<Bytes> own_switch_points(Problem problem, std::optional<Pattern> pattern) {
  const Bytes width = width_of(problem.datatype);
  const auto choice_at = [&](Elements count) {
    problem.count = count;
    return own_choice(problem, pattern);
  };
  // Between two doublings of the whole buffer the times are straight lines, so a kernel that has
  // lost its lead does not win it back there.
  const Elements blocks = is_sized_per_block(problem.collective) ? problem.ranks() : 1;
  std::vector<Bytes> points;
  Elements known = 1;
  for (Elements whole = 2; whole / blocks <= max_bytes / width; whole *= 2) {
    for (const Elements end : {ceil_div(whole, blocks) - 1, ceil_div(whole, blocks)}) {
      while (known < end && choice_at(known) != choice_at(end)) {
        const std::optional<KernelKind> before = choice_at(known);
        Elements changed = end;
        while (changed - known > 1) {
          const Elements middle = known + (changed - known) / 2;
          (choice_at(middle) == before ? known : changed) = middle;
        }
        known = changed;
        points.push_back(known * width);
      }
      known = std::max(known, end);
    }
  }
  return points;
}

}  // namespace collcast::nccl
