#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "advice/diagnosis/checks.hpp"
#include "advice/diagnosis/forecasts.hpp"
#include "collectives/forecast/parallel.hpp"
#include "models/statistics.hpp"

namespace collcast::diagnosis {
namespace {

/// What may not differ between two runs of one call. The library and its settings may.
auto unchanging_parts(const Measurement& row) {
  return std::tie(row.kind, row.ranks, row.level, row.statistic, row.op, row.root, row.gpu_buffers,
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

/// Two healthy launches differ alike at many sizes, which neither run's own noise shows. Where
/// links set the time, they differ by this factor.
constexpr double launch_factor_of_links = 1.2;

/// Where latency sets it, they differ more: other switches lie between the nodes, and through the
/// kernel or shared memory it also matters which cores the ranks land on.
double launch_factor(const Series& series, const Sample& sample) {
  constexpr double of_switches = 1.5;
  const Sample& first = series.samples.front();
  if (first.bytes > kibibyte || sample.time_us > notable_factor * first.time_us)
    return launch_factor_of_links;
  const Measurement& row = series.row();
  const bool is_by_cores =
      is_within_node(row) == true || first.time_us > least_tcp_latency_us * fewest_steps(row);
  return is_by_cores && !row.gpu_buffers ? notable_factor : of_switches;
}

struct Change {
  Sample* sample = nullptr;
  double launch_factor = 1;
  double log_ratio = 0;
  double own_deviation = 0;  ///< From the spread of both runs' samples.
};

/// A fault moves neighbouring sizes alike, and noise does not. So the usual step between the
/// changes of neighbours shows the noise, whether or not there is a fault.
double deviation_between_neighbours(const std::vector<Change>& changes) {
  std::vector<double> steps;
  for (std::size_t index = 1; index < changes.size(); ++index)
    steps.push_back(std::abs(changes[index].log_ratio - changes[index - 1].log_ratio));
  constexpr std::size_t least_steps = 4;
  // The median difference of two normal variables, in deviations of one.
  constexpr double median_step = 0.954;
  return steps.size() < least_steps ? 0 : median(steps) / median_step;
}

/// Calls `mark` on the changes in the direction of `sign` that are more than noise.
void for_each_real_change(const std::vector<Change>& changes, double sign,
                          const std::function<void(Sample&)>& mark) {
  constexpr double deviations = 3;
  const double noise = deviation_between_neighbours(changes);
  const auto has_moved = [&](const Change& change) {
    return sign * change.log_ratio > std::max(std::log(launch_factor_of_links),
                                              deviations * std::max(noise, change.own_deviation));
  };
  for (auto first = std::ranges::find_if(changes, has_moved); first != changes.end();) {
    const std::span run(first, std::find_if_not(first, changes.end(), has_moved));
    // A disturbance can hit one row, so a lone row must have moved twice as far.
    double witnesses = 0;
    for (const Change& change : run) {
      const double least = std::log(change.launch_factor);
      witnesses += std::floor(sign * change.log_ratio / std::max(least, deviations * noise));
    }
    for (const Change& change : run.first(witnesses >= 2 ? run.size() : 0)) mark(*change.sample);
    first = std::find_if(first + std::ssize(run), changes.end(), has_moved);
  }
}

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
  object_if_above(own, 1, "the forecast");
  sample.is_fast = sample.time_us * own.factor < own.time_us;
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
    if (!is_communication(row)) continue;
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
               "level: the machine's farthest where a file does not say; give --level");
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
  const auto first = std::ranges::find_if(obstacles, std::not_fn(&std::string::empty));
  if (first == obstacles.end()) return;
  notes.warnings.push_back(fmt::format(
      "{} calls have no forecast, and are judged by the log alone; the first because: {}",
      std::ssize(obstacles) - std::ranges::count(obstacles, ""), *first));
}

}  // namespace collcast::diagnosis
