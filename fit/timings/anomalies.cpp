#include "fit/timings/anomalies.hpp"

#include <fmt/format.h>

#include <set>

#include "collectives/forecast/floor.hpp"
#include "fit/messages/piecewise.hpp"

namespace collcast {

std::vector<Anomaly> find_anomalies(const std::vector<Measurement>& rows) {
  const auto series_of = [](const Measurement& row) {
    return std::tuple(row.kind, row.level, row.algorithm, row.ranks, row.ranks_per_node,
                      row.placement, row.statistic, row.segment_bytes, row.fanout,
                      row.is(Probe::local_reduce) ? row.datatype : std::nullopt, row.op);
  };
  std::map<decltype(series_of(rows[0])), std::vector<std::size_t>> series;
  for (std::size_t index = 0; index < rows.size(); ++index)
    series[series_of(rows[index])].push_back(index);
  std::vector<Anomaly> anomalies;
  for (const auto& [key, members] : series) {
    std::vector<Point> points;
    for (const std::size_t index : members)
      points.push_back({rows[index].bytes, rows[index].time_us});
    points = median_by_size(points);
    // A collective may change its algorithm for one size, and local work its cache, which a message
    // never does.
    const std::vector<bool> spikes =
        find_spikes(points, rows[members[0]].is(Collective::pingpong) ? 1.25 : 2.2);
    for (const std::size_t index : members) {
      const auto place = static_cast<std::size_t>(
          std::ranges::lower_bound(points, rows[index].bytes, {}, &Point::bytes) - points.begin());
      if (!spikes[place]) continue;
      const double beside_us = points[place == 0 ? 1 : place - 1].time_us +
                               points[place + 1 == points.size() ? place - 1 : place + 1].time_us;
      anomalies.push_back({index, 2 * rows[index].time_us / beside_us});
    }
  }
  std::ranges::sort(anomalies, {}, &Anomaly::row);
  return anomalies;
}

Outliers set_aside_outliers(std::vector<Measurement>& rows) {
  const auto call_of = [](const Measurement& row) {
    return std::tuple(row.kind, row.algorithm, row.bytes);
  };
  const std::vector<Anomaly> anomalies = find_anomalies(rows);
  std::map<decltype(call_of(rows[0])), std::set<std::optional<Rank>>> jobs_struck;
  for (const Anomaly& each : anomalies)
    jobs_struck[call_of(rows[each.row])].insert(rows[each.row].ranks);
  Outliers outliers;
  std::vector<bool> is_anomaly(rows.size());
  for (const Anomaly& each : anomalies) {
    const Measurement& row = rows[each.row];
    is_anomaly[each.row] = true;
    // These are small differences of two timings, so their scatter is no news.
    if (row.is(Probe::first_touch) || row.is(Probe::call_overhead) ||
        row.is(Probe::fresh_pingpong) || row.is(Probe::fresh_exchange))
      continue;
    const bool may_be_real = row.collective() && !row.is(Collective::pingpong) &&
                             (each.factor < 1 || jobs_struck[call_of(row)].size() > 1);
    (may_be_real ? outliers.may_be_real : outliers.noise).push_back(row);
  }
  std::vector<Measurement> kept;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (!is_anomaly[index]) kept.push_back(std::move(rows[index]));
  }
  rows = std::move(kept);
  return outliers;
}

std::vector<Observation> settle_outliers(const Outliers& outliers, FitResult& result) {
  constexpr std::size_t most_named = 10;
  const auto report = [&](const Measurement& row, std::string_view fate, std::string_view why) {
    result.outliers.push_back(row);
    if (result.outliers.size() > most_named) return;
    result.warnings.push_back(fmt::format("{}: outlier {}: {} of {} bytes took {:.4g} µs, {}",
                                          row.source.text(), fate, kind_name(row.kind), row.bytes,
                                          row.time_us, why));
  };
  constexpr const char* out_of_line = "out of line with the sizes beside it";
  for (const Measurement& row : outliers.noise) report(row, "left out", out_of_line);
  const Observations found = observations_of(result.machine, outliers.may_be_real);
  std::vector<Observation> real;
  for (const auto* const group : {&found.items, &found.unscheduled}) {
    for (const Observation& each : *group) {
      const double share = each.row.statistic == Statistic::max ? 1 : 1.0 / each.problem.ranks();
      if (each.row.time_us <
          share * floor_of_any_algorithm_us(result.machine, Model::sendrecv, each.problem, true)) {
        report(each.row, "left out", "which is quicker than the links allow");
      } else {
        report(each.row, "kept for its own size only", out_of_line);
        real.push_back(each);
      }
    }
  }
  if (result.outliers.size() > most_named) {
    result.warnings.push_back(fmt::format("there are {} more outliers; --json lists them",
                                          result.outliers.size() - most_named));
  }
  return real;
}

}  // namespace collcast
