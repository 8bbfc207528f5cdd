#include "models/files/gpu_file.hpp"

#include "models/gpu.hpp"

namespace collcast {
namespace {

/// Rates divide, so none may be 0.
constexpr double least_kernel_rate = 1e-9;

struct KernelNumber {
  const char* key;
  double KernelCosts::*member;
  double least;
};

constexpr auto kernel_numbers = std::to_array<KernelNumber>(
    {{"start_us", &KernelCosts::start_us, 0},
     {"node_hop_us", &KernelCosts::node_hop_us, 0},
     {"network_hop_us", &KernelCosts::network_hop_us, 0},
     {"network_gap_us", &KernelCosts::network_gap_us, 0},
     {"node_gbytes", &KernelCosts::node_gbytes, least_kernel_rate},
     {"node_channel_gbytes", &KernelCosts::node_channel_gbytes, least_kernel_rate},
     {"network_channel_gbytes", &KernelCosts::network_channel_gbytes, least_kernel_rate},
     {"nic_share", &KernelCosts::nic_share, least_kernel_rate}});

KernelCosts read_kernel(const Field& field) {
  std::vector<std::string> keys = {"algorithm", "protocol"};
  for (const KernelNumber& number : kernel_numbers) keys.emplace_back(number.key);
  field.allow_only(keys);
  KernelCosts kernel{{field["algorithm"].named<Pattern>(), field["protocol"].named<Protocol>()}};
  if (std::ranges::count(kernel_kinds, kernel.kind) == 0)
    field["protocol"].fail("only ring and tree have a protocol other than simple");
  for (const KernelNumber& number : kernel_numbers)
    kernel.*number.member = field[number.key].number(number.least);
  return kernel;
}

ChunkFactors read_chunk_factors(const Field& parent, const std::string& key) {
  ChunkFactors result;
  const std::optional<Field> field = parent.find(key);
  if (!field) return result;
  const std::vector<Field> items = field->items();
  if (items.size() != ChunkFactors::knots)
    field->fail("give 8 factors, for chunks of 64 B, 256 B and so on up to 1 MiB");
  std::ranges::transform(items, result.factors.begin(),
                         [](const Field& item) { return item.number(least_kernel_rate); });
  return result;
}

}  // namespace

std::shared_ptr<const Gpu> read_gpu(const Field& field) {
  field.allow_only({"generation", "per_node", "link_peers", "node_channels", "rail_channels",
                    "kernels", "network_hop_by_chunk", "network_gap_by_chunk",
                    "ll_network_gbytes"});
  const auto channels = [&](const char* key) {
    return static_cast<int>(field[key].integer(1, most_gpu_channels));
  };
  Gpu gpu{
      .design = {field["generation"].named<GpuGeneration>(), field["per_node"].count(),
                 field["link_peers"].count(), channels("node_channels"), channels("rail_channels")},
      .network_hop_by_chunk = read_chunk_factors(field, "network_hop_by_chunk"),
      .network_gap_by_chunk = read_chunk_factors(field, "network_gap_by_chunk"),
      .ll_network_gbytes = field["ll_network_gbytes"].number(least_kernel_rate)};
  for (const Field& item : field["kernels"].items()) {
    const KernelCosts kernel = read_kernel(item);
    if (gpu.find(kernel.kind) != nullptr) item.fail("this algorithm and protocol came before");
    gpu.kernels.push_back(kernel);
  }
  for (const Pattern pattern : {Pattern::ring, Pattern::point_to_point}) {
    if (gpu.find({pattern}) == nullptr)
      field["kernels"].fail("every GPU needs " + name_of(pattern) + " under simple");
  }
  return std::make_shared<const Gpu>(std::move(gpu));
}

Json gpu_to_json(const Gpu& gpu) {
  return {{"generation", name_of(gpu.design.generation)},
          {"per_node", gpu.design.per_node},
          {"link_peers", gpu.design.link_peers},
          {"node_channels", gpu.design.node_channels},
          {"rail_channels", gpu.design.rail_channels},
          {"ll_network_gbytes", gpu.ll_network_gbytes},
          {"kernels", json_list(gpu.kernels,
                                [](const KernelCosts& kernel) {
                                  Json json = {{"algorithm", name_of(kernel.kind.pattern)},
                                               {"protocol", name_of(kernel.kind.protocol)}};
                                  for (const KernelNumber& number : kernel_numbers)
                                    json[number.key] = kernel.*number.member;
                                  return json;
                                })},
          {"network_hop_by_chunk", gpu.network_hop_by_chunk.factors},
          {"network_gap_by_chunk", gpu.network_gap_by_chunk.factors}};
}

}  // namespace collcast
