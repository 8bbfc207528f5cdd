#include "fit/messages/compute.hpp"

#include "models/sparse_kernel_cost.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

using SizedTimes = std::vector<std::pair<Bytes, double>>;

SizedTimes median_times(const std::vector<Measurement>& rows, Probe kind, Rank cores) {
  std::map<Bytes, std::vector<double>> repeats;
  for (const Measurement& row : rows) {
    if (row.is(kind) && row.ranks.value_or(1) == cores &&
        (row.bytes > 0) == (kind != Probe::thread_sync))
      repeats[row.bytes].push_back(row.time_us);
  }
  SizedTimes points;
  for (const auto& [bytes, times_us] : repeats) points.emplace_back(bytes, median(times_us));
  return points;
}

/// From nothing at no size, and at the last point's rate beyond it.
Curve stream_curve(SizedTimes points) {
  if (points.empty()) return {};
  points.insert(points.begin(), {0, 0});
  Curve curve = Curve::through(points);
  curve.segments.back() = {points.back().first, 0,
                           points.back().second / static_cast<double>(points.back().first)};
  return curve;
}

}  // namespace

std::optional<Compute> extract_compute(std::vector<Measurement>& rows) {
  const auto is_sparse = [](const Measurement& row) {
    using enum Probe;
    return row.is(sparse_stream) || row.is(scattered_read) || row.is(uneven_row) ||
           row.is(thread_sync) || row.is(spmv);
  };
  std::vector<Measurement> own;
  std::ranges::copy_if(rows, std::back_inserter(own), is_sparse);
  std::erase_if(rows, is_sparse);
  Compute compute{.stream = stream_curve(median_times(own, Probe::sparse_stream, 1))};
  if (compute.stream.empty()) return std::nullopt;
  for (const Measurement& row : own) {
    if (row.is(Probe::sparse_stream))
      compute.cores_together = std::max(compute.cores_together, row.ranks.value_or(1));
  }
  compute.stream_together =
      stream_curve(median_times(own, Probe::sparse_stream, compute.cores_together));

  SizedTimes reads = median_times(own, Probe::scattered_read, 1);
  const double cached_us = reads.empty() ? 0 : reads.front().second;
  for (auto& [bytes, time_us] : reads) time_us = std::max(0.0, time_us - cached_us);
  compute.scattered_read = Curve::through(reads);

  SizedTimes uneven = median_times(own, Probe::uneven_row, 1);
  for (auto& [bytes, time_us] : uneven) {
    const double probed_rows = static_cast<double>(bytes) / streamed_bytes(1, probed_row_length);
    time_us = std::max(0.0, time_us - compute.stream.at(bytes)) / probed_rows;
  }
  compute.uneven_row = Curve::through(uneven);

  const SizedTimes syncs = median_times(own, Probe::thread_sync, compute.cores_together);
  compute.thread_sync_us =
      syncs.empty() ? spmv::typical_compute().thread_sync_us : syncs.front().second;
  return compute;
}

}  // namespace collcast
