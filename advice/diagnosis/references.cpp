#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "advice/diagnosis/changes.hpp"
#include "advice/diagnosis/checks.hpp"
#include "advice/diagnosis/forecasts.hpp"
#include "advice/diagnosis/limits.hpp"
#include "collectives/forecast/parallel.hpp"
#include "fit/gpu/gpu_base.hpp"
#include "models/gpu.hpp"

namespace collcast::diagnosis {
namespace {

/// What may not differ between two runs of one call. The library and its settings may.
auto unchanging_parts(const Measurement& row) {
  return std::tuple(row.call_name(), row.ranks, row.level, row.statistic, row.op, row.root,
                    row.nonblocking, row.groups);
}

/// The rows of another run, by call and size.
class OtherRun {
 public:
  explicit OtherRun(const std::vector<Measurement>& rows) {
    for (const Measurement& row : rows) {
      if (row.time_us >= shortest_time_us) rows_[unchanging_parts(row)][row.bytes].push_back(&row);
    }
  }

  /// The same algorithm where it was timed; else the default, or the only one.
  [[nodiscard]] std::optional<Sample> match(const Measurement& row) const {
    const auto sizes = rows_.find(unchanging_parts(row));
    if (sizes == rows_.end() || !sizes->second.contains(row.bytes)) return std::nullopt;
    std::vector<const Measurement*> rows = sizes->second.at(row.bytes);
    std::erase_if(rows, [&](const Measurement* other) {
      return row.ranks_per_node && other->ranks_per_node &&
             row.ranks_per_node != other->ranks_per_node;
    });
    const auto prefer = [&](const auto& is_preferred) {
      if (std::ranges::any_of(rows, is_preferred)) std::erase_if(rows, std::not_fn(is_preferred));
    };
    using Row = const Measurement*;
    prefer([&](Row other) { return other->gpu_buffers == row.gpu_buffers; });
    prefer([&](Row other) { return other->algorithm == row.algorithm; });
    if (!rows.empty() && rows[0]->algorithm != row.algorithm)
      prefer([](Row other) { return other->algorithm == default_algorithm; });
    prefer([&](Row other) { return other->datatype == row.datatype; });
    prefer([&](Row other) { return other->placement == row.placement; });
    prefer([&](Row other) { return other->library == row.library; });
    prefer([&](Row other) { return other->settings == row.settings; });
    prefer([&](Row other) {
      return std::tie(other->segment_bytes, other->fanout, other->protocol) ==
             std::tie(row.segment_bytes, row.fanout, row.protocol);
    });
    const auto differs = [&](Row other) { return other->algorithm != rows[0]->algorithm; };
    if (rows.empty() || std::ranges::any_of(rows, differs)) return std::nullopt;
    return merged_sample(std::move(rows));
  }

 private:
  std::map<decltype(unchanging_parts(Measurement{})),
           std::map<Bytes, std::vector<const Measurement*>>>
      rows_;
};

void judge_changes(const std::vector<Change>& changes) {
  for_each_real_change(changes, -1, [](Sample& sample) { sample.is_fast = true; });
  for_each_real_change(changes, 1, [](Sample& sample) {
    const double before_us = sample.reference_us.value_or(0);
    sample.object(
        {Ground::reference, before_us,
         fmt::format("{} takes {}, and took {} in the other run", format_bytes(sample.bytes),
                     in_us(sample.time_us), in_us(before_us))});
  });
  for (const Change& change : changes) change.sample->is_settled = true;
}

void judge_by_forecast(Sample& sample, const Series& series, const DiagnosisOptions& options) {
  const Machine& machine = *options.machine;
  const auto object_if_above = [&](const Outlook& outlook, double least_factor, const char* what) {
    if (!sample.exceeds(outlook.time_us, std::max(least_factor, outlook.factor))) return;
    sample.object({Ground::reference, outlook.time_us,
                   fmt::format("{} takes {}; {} is {}, and at most {}", format_bytes(sample.bytes),
                               in_us(sample.time_us), what, in_us(outlook.time_us),
                               in_us(outlook.time_us * outlook.factor))});
  };
  const Measurement& row = sample.row();
  Outlook own = outlook_of(machine, row, row.algorithm);
  if (options.expects_offload && !series.is_forced) own = offloaded(machine, row).value_or(own);
  sample.reference_us = own.time_us;
  if (series.is_forced && !series.is_in_sweep)
    object_if_above(outlook_of(machine, row, default_algorithm), notable_factor,
                    "the default's forecast");
  own.factor = std::max(own.factor, launch_factor(series, sample));
  // A GPU preset knows its links' rates. The time of a shorter call depends on the host and its
  // software, and differs tenfold between healthy clusters.
  constexpr double between_gpu_networks = 10;
  if (row.gpu_buffers && machine.node.gpu && !machine.evidence.measured && !is_long(row) &&
      row.transport != "tcp")
    own.factor = std::max(own.factor, between_gpu_networks);
  object_if_above(own, 1, "the forecast");
  sample.is_fast = sample.time_us * own.factor < own.time_us;
}

/// Where the links set the time, a forecast is far surer than its interval says.
void judge_by_limit(Series& series, const Machine& machine) {
  // Healthy networks reach 70 to 98% of their rate, and the mildest fault halves that.
  constexpr double slow_factor = 1.55;
  constexpr double usual_share = 0.95;
  constexpr double most_latency_factor = 1.3;
  // A link that is slow is slow up to the longest message.
  for (auto sample = series.samples.rbegin(); sample != series.samples.rend(); ++sample) {
    const Measurement& row = sample->row();
    const std::optional<Limit> limit = limit_of(machine, row);
    if (!limit || !is_long(row) || !sample->reference_us || sample->is_settled) return;
    const double wire_us = row.time_us * limit->share();
    const bool may_fill_nics = row.collective() && limit->nics > 0 && !series.is_forced;
    const double expected_us =
        std::min(*sample->reference_us, may_fill_nics ? wire_us / usual_share : HUGE_VAL);
    if (*sample->reference_us > most_latency_factor * wire_us / usual_share ||
        !sample->exceeds(expected_us, slow_factor))
      return;
    if (sample->objection && (sample->objection->ground != Ground::reference ||
                              sample->objection->expected_us < *sample->reference_us))
      continue;
    sample->objection = {Ground::reference, expected_us, describe_limit(row, *limit)};
  }
}

}  // namespace

void check_against_run(std::vector<Series>& all, const MeasurementSet& other, Diagnosis& notes) {
  constexpr double deviation_per_spread = 1 / 1.349;
  const OtherRun run(other.measurements);
  std::size_t matched = 0;
  std::size_t unmatched = 0;
  for (Series& series : all) {
    if (!is_communication(series.row())) continue;
    std::vector<Change> changes;
    for (Sample& sample : series.samples) {
      const std::optional<Sample> before = run.match(sample.row());
      (before ? matched : unmatched) += sample.rows.size();
      if (!before) continue;
      sample.reference_us = before->time_us;
      sample.earlier = &before->row();
      if (sample.earlier->gpu_buffers != sample.row().gpu_buffers)
        add_once(notes.warnings,
                 fmt::format("the buffers differ: the other run's are {}",
                             sample.earlier->gpu_buffers ? "on GPUs" : "in the host's memory"));
      // A spread is that of single samples; a median of several is at least twice as steady.
      changes.push_back({&sample, launch_factor(series, sample),
                         std::log(sample.time_us / before->time_us),
                         deviation_per_spread * std::hypot(sample.spread, before->spread) / 2});
    }
    judge_changes(changes);
  }
  if (matched == 0) {
    throw Error(
        "the two runs have no call in common: the collective, ranks, size and statistic must "
        "agree; if only one log gives its ranks, add --ranks");
  }
  if (unmatched > 0) {
    notes.warnings.push_back(
        fmt::format("{} rows are not in the other run, and are judged without it", unmatched));
  }
}

void check_against_machine(std::vector<Series>& all, const DiagnosisOptions& options,
                           Diagnosis& notes) {
  std::vector<std::pair<Sample*, const Series*>> open;
  for (Series& series : all) {
    const Measurement& row = series.row();
    if (!is_communication(row) || row.is(Probe::other_benchmark) || row.is_one_of_copies) continue;
    if (const Gpu* const gpu = options.machine->node.gpu.get();
        gpu != nullptr && is_pcie_card(row.gpu) &&
        gpu->find({Pattern::ring, Protocol::ll128}) != nullptr) {
      add_once(
          notes.warnings,
          fmt::format("the log is of {} cards, and the machine's GPUs are on a board with NVLink, "
                      "so the log is judged without it; give --machine pcie, or fit one",
                      row.gpu));
      continue;
    }
    if (row.collective() && !row.ranks) {
      throw InputError(row.source, "the log does not say on how many ranks this " +
                                       kind_name(row.kind) + " ran; give --ranks (and --ppn)");
    }
    if (row.gpu_buffers && !options.machine->node.gpu)
      add_once(notes.warnings, "the log's buffers are on GPUs, but the machine has none");
    if (row.collective() && !row.ranks_per_node)
      add_once(notes.assumed, "ranks per node: 1 where a file does not say; give --ppn");
    if (!row.collective() && row.level.empty())
      add_once(notes.assumed,
               "a file does not say how far apart its two ranks were, so they are taken to be as "
               "far apart as the machine allows; give --level");
    for (Sample& sample : series.samples) {
      if (!sample.is_settled) open.emplace_back(&sample, &series);
    }
  }
  if (open.size() > max_forecast_calls) {
    throw Error(
        fmt::format("{} different calls are above the limit of {} to compare with a machine",
                    open.size(), max_forecast_calls));
  }
  std::vector<std::string> obstacles(open.size());
  parallel_for(open.size(), [&](std::size_t index) {
    try {
      judge_by_forecast(*open[index].first, *open[index].second, options);
    } catch (const Error& error) {
      obstacles[index] = error.what();
    }
  });
  for (Series& series : all) judge_by_limit(series, *options.machine);
  const auto first = std::ranges::find_if(obstacles, std::not_fn(&std::string::empty));
  if (first == obstacles.end()) return;
  notes.warnings.push_back(fmt::format(
      "{} calls have no forecast, and are judged by the log alone; the first because: {}",
      std::ssize(obstacles) - std::ranges::count(obstacles, ""), *first));
}

}  // namespace collcast::diagnosis
