#include "advice/diagnosis/series.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "collectives/algorithms/catalogue.hpp"
#include "models/statistics.hpp"

namespace collcast::diagnosis {
namespace {

using Rows = std::vector<const Measurement*>;

auto job_and_call(const Measurement& row) {
  return std::tuple_cat(
      std::tuple(row.is(Probe::other_benchmark) ? std::string_view(row.algorithm) : ""),
      std::tie(row.kind, row.ranks, row.ranks_per_node, row.level, row.placement, row.statistic,
               row.datatype, row.op, row.root, row.gpu_buffers, row.nonblocking, row.groups,
               row.library, row.transport, row.settings, row.hosts, row.source.file));
}

auto algorithm_and_options(const Measurement& row) {
  return std::tie(row.algorithm, row.segment_bytes, row.fanout, row.protocol);
}

template <typename Key>
std::vector<Rows> grouped_by(const Rows& rows, const Key& key) {
  std::map<decltype(key(*rows[0])), std::size_t> places;
  std::vector<Rows> groups;
  for (const Measurement* const row : rows) {
    const auto [place, is_new] = places.try_emplace(key(*row), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(row);
  }
  return groups;
}

/// A few tables in one file may be of different jobs. Many are repeats, whose medians count.
std::vector<Rows> tables_of(const Rows& rows) {
  constexpr std::size_t most_tables = 4;
  std::vector<Rows> tables(1);
  for (const Measurement* const row : rows) {
    if (!tables.back().empty() && row->bytes <= tables.back().back()->bytes) tables.emplace_back();
    tables.back().push_back(row);
    if (tables.size() > most_tables) return {rows};
  }
  const bool has_stray =
      std::ranges::any_of(tables, [](const Rows& one) { return one.size() < 2; });
  return has_stray ? std::vector<Rows>{rows} : tables;
}

std::vector<Sample> samples_of(const Rows& rows) {
  std::vector<Sample> samples;
  for (Rows& alike : grouped_by(rows, [](const Measurement& row) { return row.bytes; }))
    samples.push_back(merged_sample(std::move(alike)));
  std::ranges::sort(samples, {}, &Sample::bytes);
  return samples;
}

/// A log may name the library's own pick for each size. Then no size has two algorithms.
bool shows_picks(const std::vector<Rows>& by_algorithm) {
  std::map<Bytes, const Rows*> owners;
  for (const Rows& rows : by_algorithm) {
    for (const Measurement* const row : rows) {
      if (owners.try_emplace(row->bytes, &rows).first->second != &rows) return false;
    }
  }
  return by_algorithm.size() > 1;
}

bool names_algorithm(const Measurement& row) {
  return row.collective() && !row.algorithm.empty() && row.algorithm != default_algorithm;
}

/// The default and one forced algorithm are a before and an after; more are a survey.
void mark_sweeps(std::vector<Series>& all) {
  const auto call = [](const Series& series) {
    return std::tie(series.row().kind, series.row().ranks, series.row().ranks_per_node);
  };
  std::map<decltype(call(all[0])), std::set<std::string_view>> algorithms;
  for (const Series& series : all) {
    if (series.is_forced) algorithms[call(series)].insert(series.row().algorithm);
  }
  for (Series& series : all)
    series.is_in_sweep = series.is_forced && algorithms[call(series)].size() > 1;
}

}  // namespace

bool Sample::exceeds(double other_us, double factor) const {
  // Benchmarks print hundredths, and a cache miss or two moves the shortest times this much.
  constexpr double least_excess_us = 0.5;
  constexpr double spreads_of_noise = 2;
  return time_us > other_us * (factor + spreads_of_noise * spread) &&
         time_us > other_us + least_excess_us;
}

void Sample::object(Objection reason) {
  if (!objection && !is_settled) objection = std::move(reason);
}

Sample merged_sample(std::vector<const Measurement*> rows) {
  std::vector<double> times_us;
  std::vector<double> spreads;
  for (const Measurement* const row : rows) {
    times_us.push_back(row->time_us);
    spreads.push_back(row->spread.value_or(0));
  }
  const Bytes bytes = rows[0]->bytes;
  return {.bytes = bytes,
          .time_us = median(times_us),
          .spread = std::max(median(spreads), relative_spread(times_us)),
          .rows = std::move(rows)};
}

std::vector<Series> series_of(const std::vector<Measurement>& rows) {
  Rows usable;
  for (const Measurement& row : rows) {
    // An eager limit's time means nothing.
    if (row.time_us >= shortest_time_us && !row.is(Probe::eager_limit) && !row.is(Probe::survey))
      usable.push_back(&row);
  }
  std::vector<Series> all;
  for (const Rows& call : grouped_by(usable, job_and_call)) {
    std::vector<Rows> by_algorithm = grouped_by(call, algorithm_and_options);
    const bool are_picks = shows_picks(by_algorithm);
    if (are_picks) by_algorithm = {call};
    for (const Rows& alike : by_algorithm) {
      for (const Rows& table : tables_of(alike))
        all.push_back({samples_of(table), !are_picks && names_algorithm(*table[0])});
    }
  }
  mark_sweeps(all);
  return all;
}

bool is_communication(const Measurement& row) {
  using enum Probe;
  return std::holds_alternative<Collective>(row.kind) ||
         std::ranges::any_of(
             std::array{gap, exchange, pairs, two_way_gap, streams, ring_shift, other_benchmark},
             [&](Probe probe) { return row.is(probe); });
}

bool ends_together(const Measurement& row) {
  using enum Collective;
  return row.is(allreduce) || row.is(barrier) || row.is(allgather) || row.is(alltoall);
}

bool hides_waiting(const Measurement& row) {
  return row.collective() && row.statistic == Statistic::mean && !ends_together(row);
}

std::optional<bool> is_within_node(const Measurement& row) {
  if (!row.collective() && !row.level.empty()) return row.level != inter_node;
  if (row.ranks && row.ranks_per_node) return row.ranks_per_node >= row.ranks;
  return std::nullopt;
}

double fewest_steps(const Measurement& row) {
  return row.collective() ? std::max(1.0, std::ceil(std::log2(row.ranks.value_or(2)))) : 1;
}

std::string setting_about(const Measurement& row, std::initializer_list<const char*> parts) {
  for (const std::string& setting : split(row.settings, ' ')) {
    const std::string name = lower_case(setting.substr(0, setting.find('=')));
    if (std::ranges::any_of(parts,
                            [&](const char* part) { return name.find(part) != std::string::npos; }))
      return setting;
  }
  return "";
}

std::string threshold_setting(const Measurement& row) {
  return setting_about(row, {"eager", "rndv", "rdzv", "sar_limit", "rxm_buffer_size"});
}

std::optional<double> time_between(const std::vector<Point>& points, Bytes bytes) {
  const auto above = std::ranges::lower_bound(points, bytes, {}, &Point::bytes);
  if (above == points.end()) return std::nullopt;
  if (above->bytes == bytes) return above->time_us;
  if (above == points.begin()) return std::nullopt;
  const Point& below = *(above - 1);
  return std::lerp(
      below.time_us, above->time_us,
      static_cast<double>(bytes - below.bytes) / static_cast<double>(above->bytes - below.bytes));
}

std::string list_of_hosts(const std::vector<std::string>& hosts) {
  constexpr std::ptrdiff_t most_named = 8;
  const std::ptrdiff_t more = std::max<std::ptrdiff_t>(0, std::ssize(hosts) - most_named);
  return join({hosts.begin(), hosts.end() - more}, ", ") +
         (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string in_us(double time_us) {
  return fmt::format("{:.{}f} µs", time_us, time_us < 10 ? 2 : time_us < 1000 ? 1 : 0);
}

}  // namespace collcast::diagnosis
