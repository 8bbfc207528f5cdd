#include "cli/output/gpu_bandwidth.hpp"

#include <fmt/format.h>

namespace collcast::cli {
namespace {

bool is_on_gpus(const SweepPoint& point) {
  return std::ranges::any_of(point.prediction.forecasts,
                             [](const Forecast& each) { return each.protocol.has_value(); });
}

Bytes whole_bytes_of(Collective collective, const SweepPoint& point) {
  return point.bytes * (is_sized_per_block(collective) ? point.ranks : 1);
}

double algbw_gbytes(Collective collective, const SweepPoint& point, const Forecast& forecast) {
  return static_cast<double>(whole_bytes_of(collective, point)) / forecast.time_us / 1e3;
}

double busbw_gbytes(Collective collective, const SweepPoint& point, const Forecast& forecast) {
  return bus_bytes(collective, point.ranks, point.bytes) / forecast.time_us / 1e3;
}

}  // namespace

void add_gpu_keys(Json& json, Collective collective, const SweepPoint& point,
                  const Forecast& forecast) {
  if (!is_on_gpus(point)) return;
  json["protocol"] = forecast.protocol ? Json(name_of(*forecast.protocol)) : Json();
  json["whole_bytes"] = whole_bytes_of(collective, point);
  json["algbw_gbytes"] = algbw_gbytes(collective, point, forecast);
  json["busbw_gbytes"] = busbw_gbytes(collective, point, forecast);
}

std::vector<std::string> gpu_headings(const SweepPoint& point) {
  if (!is_on_gpus(point)) return {};
  return {"algbw GB/s", "busbw GB/s", "<protocol"};
}

std::vector<std::string> gpu_cells(Collective collective, const SweepPoint& point,
                                   const Forecast& forecast) {
  if (!is_on_gpus(point)) return {};
  return {fmt::format("{:.2f}", algbw_gbytes(collective, point, forecast)),
          fmt::format("{:.2f}", busbw_gbytes(collective, point, forecast)),
          forecast.protocol ? name_of(*forecast.protocol) : ""};
}

std::string whole_size_line(Collective collective, const SweepPoint& point) {
  if (!is_on_gpus(point) || !is_sized_per_block(collective)) return "";
  return fmt::format(
      "A size here is one GPU's block. nccl-tests counts all the blocks: {} on {} GPUs is its "
      "{}.\n",
      format_bytes(point.bytes), point.ranks, format_bytes(whole_bytes_of(collective, point)));
}

}  // namespace collcast::cli
