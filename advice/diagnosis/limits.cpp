#include "advice/diagnosis/limits.hpp"

#include <fmt/format.h>

#include "advice/diagnosis/forecasts.hpp"
#include "advice/diagnosis/series.hpp"
#include "models/gpu.hpp"

namespace collcast::diagnosis {

std::optional<double> busbw_gbytes_of(const Measurement& row) {
  const std::optional<Collective> collective = row.collective();
  if (!row.gpu_buffers || !collective || !row.ranks) return std::nullopt;
  return bus_bytes(*collective, *row.ranks, row.bytes) / row.time_us / 1e3;
}

std::optional<Limit> limit_of(const Physics& machine, const Measurement& row) {
  if (row.is(Collective::pingpong) || row.is(Probe::gap) || row.is(Probe::two_way_gap)) {
    if (row.level != inter_node || !machine.find_level(inter_node)) return std::nullopt;
    return Limit{static_cast<double>(row.bytes) / row.time_us / 1e3, nic_gbytes_of(machine), 1};
  }
  const std::optional<double> reached = busbw_gbytes_of(row);
  const Gpu* const gpu = machine.node.gpu.get();
  const KernelCosts* const ring = gpu == nullptr ? nullptr : gpu->find({Pattern::ring});
  if (!reached || ring == nullptr || !row.ranks_per_node || row.ranks < 2 || row.groups > 1 ||
      !is_of_nccl(row))
    return std::nullopt;
  const Rank gpus = *row.ranks_per_node;
  const double ranks = row.ranks.value_or(2);
  const Limit inside{*reached, ring->node_gbytes * gpu->design.link_share(gpus)};
  if (gpus >= ranks) return inside;
  Limit outside{*reached, nic_gbytes_of(machine), std::min(machine.node.nics, gpus)};
  // A ring passes each byte through one NIC. In an Alltoall every GPU sends out of the node.
  outside.most_gbytes *=
      outside.nics * (row.is(Collective::alltoall) ? (ranks - 1) / (ranks - gpus) / gpus : 1);
  return gpus > 1 && inside.most_gbytes < outside.most_gbytes ? inside : outside;
}

std::string describe_limit(const Measurement& row, const Limit& limit) {
  const std::string links = limit.nics == 0   ? "a ring reaches over the GPUs' links"
                            : limit.nics == 1 ? "one NIC allows"
                                              : fmt::format("{} NICs allow", limit.nics);
  if (!row.collective()) {
    return fmt::format("{} goes at {:.0f} MB/s ({:.2f} Gb/s), {:.0f}% of the {:.3g} Gb/s that {}",
                       format_bytes(row.bytes), 1e3 * limit.reached_gbytes,
                       8 * limit.reached_gbytes, 100 * limit.share(), 8 * limit.most_gbytes, links);
  }
  return fmt::format(
      "{} reaches a bus bandwidth of {:.1f} GB/s, {:.0f}% of the {:.3g} GB/s that {}",
      format_bytes(row.bytes), limit.reached_gbytes, 100 * limit.share(), limit.most_gbytes, links);
}

bool is_long(const Measurement& row) {
  const std::optional<Collective> collective = row.collective();
  // A stream hides its latency sooner than one message does.
  if (!collective) return row.bytes >= (row.is(Collective::pingpong) ? 4 * mebibyte : mebibyte);
  // Blocks are rounded down, so their sum may fall just short.
  constexpr double least_bytes = 0.99 * 256 * mebibyte;
  return static_cast<double>(row.bytes) *
             (is_sized_per_block(*collective) ? row.ranks.value_or(1) : 1) >=
         least_bytes;
}

}  // namespace collcast::diagnosis
