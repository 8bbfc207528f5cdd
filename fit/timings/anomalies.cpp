#include "fit/timings/anomalies.hpp"

#include <fmt/format.h>

#include "fit/messages/piecewise.hpp"

namespace collcast {
namespace {

std::string rule_behind(const SelectionTable& table, const Measurement& row, std::size_t& line) {
  for (const Block& block : table.blocks) {
    if (row.collective() != block.collective ||
        (row.ranks && (*row.ranks < block.from_ranks || *row.ranks > block.to_ranks)))
      continue;
    const auto index = static_cast<std::size_t>(
        std::ranges::upper_bound(block.rules, row.bytes, {}, &Rule::from_bytes) -
        block.rules.begin());
    if (index == 0) continue;
    const Rule& rule = block.rules[index - 1];
    // Only a rule that starts or ends beside the row can set it apart from its neighbours.
    if (rule.from_bytes <= row.bytes / 2 &&
        block.last_bytes(index - 1).value_or(max_bytes) >= 2 * row.bytes)
      continue;
    line = rule.line;
    return fmt::format(
        "the rule for {} selects {} there", describe_range(block, index - 1),
        rule.choice.is_default() ? "the host library's default" : rule.choice.text());
  }
  return "no rule starts or ends there";
}

}  // namespace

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

void explain_anomalies(RulesFile& file, const std::vector<Measurement>& rows) {
  for (const Anomaly& anomaly : find_anomalies(rows)) {
    const Measurement& row = rows[anomaly.row];
    if (!row.collective() || anomaly.factor < 1) continue;
    std::size_t line = 0;
    const std::string cause = rule_behind(file.table, row, line);
    file.findings.push_back(
        {Finding::Kind::anomaly, line,
         fmt::format("{}: {} of {} bytes takes {:.4g} µs, {:.1f}× the sizes beside it; {}",
                     row.source.text(), kind_name(row.kind), row.bytes, row.time_us, anomaly.factor,
                     cause)});
  }
}

}  // namespace collcast
