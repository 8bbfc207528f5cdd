#include "fit/gpu/gpu_base.hpp"

#include <fmt/format.h>

#include <map>

#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "collectives/libraries/implementation.hpp"
#include "models/gpu.hpp"

namespace collcast {
namespace {

struct GpuFamily {
  std::string_view mark;  ///< In the GPU's name.
  const char* preset;
  bool is_same;  ///< Else the preset is only the nearest.
};

constexpr auto gpu_families = std::to_array<GpuFamily>(
    {{"pcie", "pcie", false},      {"h100nvl", "pcie", false},  {"h200nvl", "pcie", false},
     {"rtx", "pcie", false},       {"nvidial4", "pcie", false}, {"nvidiaa40", "pcie", false},
     {"nvidiaa30", "pcie", false}, {"teslat4", "pcie", false},  {"mi250", "mi250x", true},
     {"v100", "v100", true},       {"a100", "a100", true},      {"a800", "a100", false},
     {"gh200", "h100", false},     {"h100", "h100", true},      {"h20", "h100", false},
     {"h800", "h100", false},      {"gb200", "b200", false},    {"b200", "b200", true},
     {"b300", "b200", false},      {"mi300x", "mi300x", true},  {"instinct", "mi300x", false},
     {"amd", "mi300x", false}});

const GpuFamily* family_of(const std::string& gpu) {
  const auto* const family = std::ranges::find_if(gpu_families, [&](const GpuFamily& each) {
    return name_key(gpu).find(each.mark) != std::string::npos;
  });
  return family == gpu_families.end() ? nullptr : family;
}

bool is_of_gpu_library(const Measurement& row) {
  return row.collective() &&
         !implementation_of(recognise_library(row.library)).gpu_algorithms().empty();
}

}  // namespace

std::optional<std::string> gpu_preset_for(const std::vector<Measurement>& rows,
                                          std::vector<std::string>& assumed) {
  std::map<std::string, std::pair<const Measurement*, std::size_t>> by_library;
  for (const Measurement& row : rows) {
    auto& [example, count] = by_library[row.library];
    if (count++ == 0 || (example->gpu.empty() && row.collective())) example = &row;
  }
  const auto commonest =
      std::ranges::max_element(by_library, {}, [](const auto& each) { return each.second.second; });
  if (commonest == by_library.end() || !is_of_gpu_library(*commonest->second.first))
    return std::nullopt;
  const Measurement& row = *commonest->second.first;
  if (const GpuFamily* const family = family_of(row.gpu)) {
    if (!family->is_same)
      assumed.push_back(fmt::format("base: {}, the nearest preset to {}", family->preset, row.gpu));
    return family->preset;
  }
  const char* const guess = name_key(row.library).starts_with("rccl") ? "mi300x" : "a100";
  assumed.push_back(fmt::format(
      "the fit starts from the preset {}, because {}; for another, give --base v100, a100, h100, "
      "b200, pcie, mi250x or mi300x",
      guess, row.gpu.empty() ? "no file names the GPU" : "there is no preset for " + row.gpu));
  return guess;
}

bool is_pcie_card(const std::string& gpu) {
  const GpuFamily* const family = family_of(gpu);
  return family != nullptr && std::string_view(family->preset) == "pcie";
}

void adopt_logged_node(Machine& machine, const std::vector<Measurement>& rows) {
  if (!machine.node.gpu) return;
  const auto spans_nodes = [](const Measurement& row) {
    return row.ranks.value_or(0) > row.ranks_per_node.value_or(1);
  };
  int nics = 0;
  for (const Measurement& row : rows) nics = std::max(nics, row.nics.value_or(0));
  if (nics > 0) machine.node.nics = nics;

  // A call's own line may give the few that it used, so the most are those that the job has.
  int in_one_node = 0;
  int on_one_rail = 0;
  for (const Measurement& row : rows) {
    const int rails = std::min(machine.node.nics, row.ranks_per_node.value_or(1));
    int& most = spans_nodes(row) ? on_one_rail : in_one_node;
    most = std::max(most, row.channels.value_or(0) / (spans_nodes(row) ? rails : 1));
  }
  const auto gpu = std::make_shared<Gpu>(*machine.node.gpu);
  // A card's name does not say how new its PCIe is, nor whether a bridge joins it to the next.
  for (const Measurement& row : rows) {
    const KernelCosts* const ring = gpu->find({Pattern::ring});
    const std::optional<Collective> collective = row.collective();
    if (!collective || ring == nullptr || row.ranks < 2 || spans_nodes(row) ||
        !is_pcie_card(row.gpu))
      continue;
    const double factor = std::max(1.0, bus_bytes(*collective, row.ranks.value_or(2), row.bytes) /
                                            row.time_us / 1e3 / ring->node_gbytes);
    for (KernelCosts& kernel : gpu->kernels) {
      kernel.node_gbytes *= factor;
      kernel.node_channel_gbytes *= factor;
    }
  }
  GpuDesign& design = gpu->design;
  // Fewer channels must each be faster to fill the same links.
  const auto recount = [&](int& count, int logged, double KernelCosts::*channel_gbytes) {
    if (logged == 0) return;
    logged = std::min(logged, most_gpu_channels);
    for (KernelCosts& kernel : gpu->kernels)
      kernel.*channel_gbytes *= std::max(1.0, 1.0 * count / logged);
    count = logged;
  };
  recount(design.node_channels, in_one_node, &KernelCosts::node_channel_gbytes);
  recount(design.rail_channels, on_one_rail, &KernelCosts::network_channel_gbytes);
  machine.node.gpu = gpu;
}

bool matters_to_library(const Machine& machine, const std::string& parameter) {
  if (!gpus_for(machine, under(library_of(machine)))) return !parameter.starts_with("gpu.");
  return parameter.starts_with("gpu.") || parameter.starts_with("network.") ||
         parameter.starts_with("in_network") || parameter == "node.link";
}

}  // namespace collcast
