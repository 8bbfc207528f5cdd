// Runs of one call are compared with each other, and the slow ones' nodes with the others'.
#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "advice/diagnosis/changes.hpp"
#include "advice/diagnosis/checks.hpp"
#include "advice/diagnosis/inquiry.hpp"

namespace collcast::diagnosis {
namespace {

auto all_but_the_nodes(const Series& series) {
  const Measurement& row = series.row();
  return std::tuple_cat(
      std::tie(row.kind, row.ranks, row.ranks_per_node, row.level, row.placement, row.statistic,
               row.datatype, row.op, row.root, row.gpu_buffers, row.nonblocking, row.groups,
               row.library, row.settings, row.gpu, row.segment_bytes, row.fanout),
      std::tuple(series.is_forced ? row.algorithm + row.protocol : row.call_name()));
}

/// Without a layout, two tables may be of different jobs.
bool has_known_layout(const Measurement& row) {
  if (!row.hosts.empty()) return true;
  return row.collective() || row.is(Probe::other_benchmark) ? row.ranks && row.ranks_per_node
                                                            : !row.level.empty();
}

bool is_slower_than_others(const Series& series) {
  return std::ranges::any_of(series.samples, [](const Sample& each) {
    return each.objection && each.objection->ground == Ground::other_runs;
  });
}

void compare_runs(const std::vector<Series*>& runs) {
  // Other nodes and other neighbours change a healthy run by more than a repeat on the same ones.
  constexpr double least_factor = 1.4;
  std::map<Bytes, std::vector<double>> times_us;
  for (const Series* const run : runs) {
    for (const Sample& sample : run->samples) times_us[sample.bytes].push_back(sample.time_us);
  }
  std::map<Bytes, double> quick_us;
  for (auto& [bytes, times] : times_us) {
    std::ranges::sort(times);
    quick_us[bytes] = times[(times.size() - 1) / 4];
  }
  for (Series* const run : runs) {
    std::vector<Change> changes;
    changes.reserve(run->samples.size());
    for (Sample& sample : run->samples) {
      changes.push_back({&sample, std::max(least_factor, launch_factor(*run, sample)),
                         std::log(sample.time_us / quick_us[sample.bytes]), sample.spread});
    }
    for_each_real_change(changes, 1, [&](Sample& sample) {
      sample.object(
          {Ground::other_runs, quick_us[sample.bytes],
           fmt::format("{} takes {}, and only {} in the quicker runs", format_bytes(sample.bytes),
                       in_us(sample.time_us), in_us(quick_us[sample.bytes]))});
    });
  }
  std::set<std::string> cleared;
  std::map<std::string, int> slow_runs;
  for (const Series* const run : runs) {
    for (const std::string& host : split(run->row().hosts, ',')) {
      if (is_slower_than_others(*run) && !host.empty())
        ++slow_runs[host];
      else
        cleared.insert(host);
    }
  }
  for (Series* const run : runs) {
    int most = 1;
    for (const std::string& host : split(run->row().hosts, ',')) {
      if (cleared.contains(host) || slow_runs[host] < most) continue;
      if (std::exchange(most, slow_runs[host]) < slow_runs[host]) run->suspects.clear();
      run->suspects.push_back(host);
    }
  }
}

}  // namespace

void check_between_runs(std::vector<Series>& all) {
  std::map<decltype(all_but_the_nodes(all[0])), std::vector<Series*>> runs_of;
  for (Series& series : all) {
    if (is_communication(series.row()) && has_known_layout(series.row()))
      runs_of[all_but_the_nodes(series)].push_back(&series);
  }
  for (const auto& [call, runs] : runs_of) {
    if (runs.size() > 1) compare_runs(runs);
  }
}

bool is_slow_node(Inquiry& at) {
  if (at.objection.ground != Ground::other_runs) return false;
  const std::vector<std::string>& suspects = at.stretch.series->suspects;
  if (suspects.empty()) {
    return at.name(Cause::unknown,
                   at.row.hosts.empty()
                       ? "this log cannot tell: it does not name the nodes of each run"
                       : "this log cannot tell: each of these nodes is in a quick run too",
                   "time every node's link with `collcast probe --survey`, and diagnose that");
  }
  at.fault.hosts = suspects;
  const std::string names = list_of_hosts(suspects);
  at.add_evidence(fmt::format("{} {} in no quick run", names, suspects.size() == 1 ? "is" : "are"));
  if (suspects.size() > 1)
    return at.name(Cause::slow_node, "a fault in one of " + names,
                   "run `collcast probe --survey` on these and a sound node, which names the one");
  return at.name(Cause::slow_node, "a fault in the node " + names,
                 "leave it out of jobs, and check its ports' rates and error counters, and the "
                 "width of its PCIe links");
}

}  // namespace collcast::diagnosis
