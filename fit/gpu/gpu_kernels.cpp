#include "fit/gpu/gpu_kernels.hpp"

#include <fmt/format.h>

#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "fit/refinement/refine.hpp"
#include "fit/sample.hpp"
#include "models/change.hpp"
#include "models/gpu.hpp"
#include "models/parameter.hpp"

namespace collcast {
namespace {

struct OptionalKernels {
  const char* assumption;
  bool (*includes)(const KernelKind&);
};

constexpr auto optional_kernels = std::to_array<OptionalKernels>(
    {{"NCCL uses no LL128 here, since the timings fit better without it; that is usual where a GPU "
      "reaches its NIC through the host",
      [](const KernelKind& kind) { return kind.protocol == Protocol::ll128; }},
     {"NCCL uses no NVLS here, since the timings fit better without it; that is usual in a node "
      "without NVSwitch",
      [](const KernelKind& kind) {
        return kind.pattern == Pattern::nvls || kind.pattern == Pattern::nvls_tree;
      }}});

struct KernelTrial {
  double cost = 0;
  std::vector<KernelKind> forced;
  std::vector<KernelKind> chosen;

  /// The cost is minus the logarithm of the odds, so this asks for about 20 to 1. Neighbouring
  /// sizes err together, so among many timings the gain must also be a fair share.
  [[nodiscard]] bool clearly_beats(const KernelTrial& other) const {
    constexpr double least_gain = 3;
    constexpr double least_share = 0.05;
    return other.cost - cost >= std::max(least_gain, least_share * other.cost);
  }
};

KernelTrial try_kernels(const Machine& machine, const std::vector<Measurement>& rows) {
  constexpr std::size_t most_timings = 300;
  KernelTrial trial;
  std::vector<Target> targets;
  for (const Observation& each : merge_repeats(observations_of(machine, rows).items)) {
    if (!each.problem.gpus) continue;
    Schedule schedule = build_schedule(each.problem, each.row.algorithm);
    if (!schedule.channels) continue;
    const KernelKind kind{schedule.channels->pattern, schedule.channels->protocol};
    const bool is_forced = each.problem.protocol || (each.row.algorithm != default_algorithm &&
                                                     kind.protocol == Protocol::simple);
    (is_forced ? trial.forced : trial.chosen).push_back(kind);
    targets.push_back({each, std::move(schedule)});
  }
  if (!trial.chosen.empty())
    trial.cost = refine(machine, Model::sendrecv, sample_of(targets, most_timings)).cost;
  return trial;
}

}  // namespace

void drop_unused_kernels(Machine& machine, const std::vector<Measurement>& rows,
                         std::vector<std::string>& assumed) {
  if (!machine.node.gpu) return;
  KernelTrial best = try_kernels(machine, rows);
  for (const OptionalKernels& group : optional_kernels) {
    if (std::ranges::any_of(best.forced, group.includes) ||
        std::ranges::none_of(best.chosen, group.includes))
      continue;
    const auto gpu = std::make_shared<Gpu>(*machine.node.gpu);
    std::erase_if(gpu->kernels, [&](const KernelCosts& each) { return group.includes(each.kind); });
    Machine without = machine;
    without.node.gpu = gpu;
    KernelTrial trial = try_kernels(without, rows);
    if (!trial.clearly_beats(best)) continue;
    machine = std::move(without);
    best = std::move(trial);
    assumed.emplace_back(group.assumption);
  }
}

void infer_nic_rate(Machine& machine, const std::vector<Measurement>& rows) {
  const Parameter link{Parameter::Kind::node_link};
  if (!gpus_for(machine, under(library_of(machine))) || machine.provenance.is_given(link.name()))
    return;
  KernelTrial best = try_kernels(machine, rows);
  const double base_gbytes = nic_gbytes_of(machine);
  // Each generation of NIC doubles the rate of the last.
  for (const double slowing : {2.0, 0.5}) {
    constexpr int most_generations = 3;
    for (int step = 0; step < most_generations; ++step) {
      Machine other = machine;
      Change{.bandwidth_scale = 1 / slowing}.apply_to(other);
      other.in_network = machine.in_network;
      KernelTrial trial = try_kernels(other, rows);
      // The base's rate is only a guess, so it needs no such odds against it.
      constexpr double least_gain = 0.5;
      if (best.cost - trial.cost < least_gain) break;
      machine = std::move(other);
      best = std::move(trial);
    }
    if (nic_gbytes_of(machine) != base_gbytes) break;
  }
  constexpr double one_generation = 0.5;
  machine.provenance[link.name()] = {
      Origin::assumed,
      fmt::format("{} NICs of {:.3g} GB/s, {}; give --nics and --nic-gbytes", machine.node.nics,
                  nic_gbytes_of(machine),
                  nic_gbytes_of(machine) == base_gbytes ? "the rate of the base"
                                                        : "a rate that suits the timings"),
      one_generation};
}

}  // namespace collcast
