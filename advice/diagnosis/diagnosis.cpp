#include "advice/diagnosis/diagnosis.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "advice/diagnosis/causes.hpp"
#include "advice/diagnosis/checks.hpp"
#include "advice/diagnosis/forecasts.hpp"
#include "advice/diagnosis/limits.hpp"
#include "advice/diagnosis/stated.hpp"
#include "advice/diagnosis/summary.hpp"
#include "advice/diagnosis/survey.hpp"
#include "fit/timings/runs.hpp"

namespace collcast {
namespace diagnosis {
namespace {

void check_all(std::vector<Series>& all, const DiagnosisOptions& options, Diagnosis& notes) {
  if (options.against != nullptr) check_against_run(all, *options.against, notes);
  check_between_runs(all);
  if (options.machine != nullptr) check_against_machine(all, options, notes);
  check_across_tables(all);
  for (Series& series : all) {
    if (!is_communication(series.row()) || series.row().ranks == 1) continue;
    check_sizes(series);
    check_rank_times(series);
    // A machine knows its own latency better.
    if (!series.samples[0].reference_us && !series.row().is(Probe::other_benchmark))
      check_latency(series);
  }
}

/// A benchmark's first row often pays for connections and cold caches.
void forgive_warm_up(Series& series) {
  constexpr double most_factor = 10;
  Sample& first = series.samples[0];
  if (first.objection && first.objection->ground == Ground::other_sizes &&
      !series.samples[1].objection && !first.exceeds(first.objection->expected_us, most_factor) &&
      !(series.is_forced && fallback_of(first.row())))
    first.objection.reset();
}

/// The other sizes only bounded a slow time. Now that the sound ones are known, they estimate it.
void settle_expectations(Series& series) {
  const std::vector<std::optional<double>> from_sizes = expected_from_other_sizes(series);
  for (std::size_t index = 0; index < from_sizes.size(); ++index) {
    Sample& sample = series.samples[index];
    std::optional<Objection>& objection = sample.objection;
    if (objection && objection->ground == Ground::other_sizes)
      objection->expected_us =
          std::min(objection->expected_us, from_sizes[index].value_or(HUGE_VAL));
    sample.expected_us = objection             ? objection->expected_us
                         : sample.reference_us ? sample.reference_us
                                               : from_sizes[index];
  }
}

std::vector<Stretch> stretches_of(const std::vector<Series>& all) {
  const auto is_slow = [](const Sample& sample) { return sample.objection.has_value(); };
  std::vector<Stretch> stretches;
  for (const Series& series : all) {
    const auto end = series.samples.end();
    for (auto first = std::ranges::find_if(series.samples, is_slow); first != end;) {
      const auto last = std::find_if_not(first, end, is_slow);
      stretches.push_back({&series, {first, last}});
      first = std::find_if(last, end, is_slow);
    }
  }
  // By the time lost in proportion, over all the sizes.
  std::vector<std::pair<double, Stretch>> weighed;
  for (const Stretch& stretch : stretches) {
    double weight = 0;
    for (const Sample& sample : stretch.samples)
      weight += std::log(sample.time_us / sample.expected_us.value_or(sample.time_us));
    weighed.emplace_back(-weight, stretch);
  }
  std::ranges::stable_sort(weighed, {}, [](const auto& each) { return each.first; });
  std::ranges::transform(weighed, stretches.begin(), [](const auto& each) { return each.second; });
  return stretches;
}

void add_fault(const Stretch& stretch, const Scene& scene, Diagnosis& result) {
  const auto place_of = [&](const Measurement* row) {
    return static_cast<std::size_t>(row - scene.rows.data());
  };
  const Sample& worst = stretch.worst();
  const Objection& objection = worst.objection.value();
  Fault fault{.worst_row = place_of(&worst.row()),
              .first_bytes = stretch.samples.front().bytes,
              .last_bytes = stretch.samples.back().bytes,
              .factor = worst.time_us / objection.expected_us,
              .what = describe_stretch(stretch),
              .evidence = objection.evidence};
  find_cause(stretch, scene, fault);
  if (!fault.environment.empty() && underlying_library(worst.row()).empty() &&
      (scene.options.machine == nullptr || scene.options.machine->library.empty()))
    add_once(result.assumed, "library: " + Library{}.title() + " for the remedies; give --library");
  for (const Sample& sample : stretch.samples) {
    for (const Measurement* const row : sample.rows) {
      // Among repeats, one that is nearer the expected time than the slow one is not slow.
      if (row->time_us * row->time_us < sample.time_us * sample.expected_us.value_or(0)) continue;
      result.verdicts[place_of(row)].speed = Speed::slow;
      result.verdicts[place_of(row)].fault = result.faults.size();
    }
  }
  result.faults.push_back(std::move(fault));
}

/// Once for each kind, unless slow rows have shown it.
void add_stated(std::optional<Fault> fault, const Measurement& job, std::size_t row,
                Diagnosis& result) {
  if (!fault || std::ranges::count(result.faults, fault->kind, &Fault::kind) > 0) return;
  fault->what = describe_job(job);
  fault->worst_row = row;
  result.faults.push_back(std::move(*fault));
}

void add_rates(const std::vector<Measurement>& rows, const std::vector<Series>& all,
               const Machine* machine, Diagnosis& result) {
  for (const Series& series : all) {
    for (const Sample& sample : series.samples) {
      for (const Measurement* const row : sample.rows) {
        Verdict& verdict = result.verdicts[static_cast<std::size_t>(row - rows.data())];
        verdict.busbw_gbytes = busbw_gbytes_of(*row);
        if (machine == nullptr || !sample.reference_us) continue;
        if (const std::optional<Limit> limit = limit_of(*machine, *row))
          verdict.share_of_limit = limit->share();
      }
    }
  }
}

Diagnosis diagnose_rows(const std::vector<Measurement>& rows, const DiagnosisOptions& options,
                        const std::vector<Measurement>& untimed_jobs = {}) {
  Diagnosis result{.verdicts = std::vector<Verdict>(rows.size())};
  std::vector<Series> all = series_of(rows);
  check_all(all, options, result);
  for (Series& series : all) {
    forgive_warm_up(series);
    settle_expectations(series);
    for (const Sample& sample : series.samples) {
      for (const Measurement* const row : sample.rows) {
        result.verdicts[static_cast<std::size_t>(row - rows.data())] = {
            sample.is_fast ? Speed::fast : Speed::ok, sample.expected_us};
      }
    }
  }
  add_rates(rows, all, options.machine, result);
  judge_survey(rows, result);
  constexpr std::size_t most_thorough = 32;
  for (const Stretch& stretch : stretches_of(all))
    add_fault(stretch, {rows, all, options, result.faults.size() < most_thorough}, result);
  for (const Series& series : all)
    add_stated(stated_fault(series.row()), series.row(),
               static_cast<std::size_t>(&series.row() - rows.data()), result);
  for (const Measurement& job : untimed_jobs) {
    for (const auto state : {stated_tcp, stated_fault}) add_stated(state(job), job, 0, result);
  }
  result.summary = summarise(result, {rows, all, options});
  if (rows.empty() && !untimed_jobs.empty())
    result.summary[0] = describe_untimed(untimed_jobs[0], result);
  return result;
}

}  // namespace
}  // namespace diagnosis

Diagnosis diagnose(const MeasurementSet& set, const DiagnosisOptions& options) {
  Diagnosis result = diagnosis::diagnose_rows(set.measurements, options, set.untimed_jobs);
  result.warnings.insert(result.warnings.begin(), set.warnings.begin(), set.warnings.end());
  result.assumed.insert(result.assumed.begin(), set.assumed.begin(), set.assumed.end());
  return result;
}

std::vector<std::string> fault_warnings(const std::vector<Measurement>& rows) {
  constexpr std::size_t most_named = 3;
  std::vector<Fault> faults = diagnosis::diagnose_rows(rows, {}).faults;
  // Every probe of a level meets the same protocol switch, so the first speaks for all.
  std::set<std::pair<std::string, Bytes>> places;
  std::erase_if(faults, [&](const Fault& fault) {
    const std::string& level = rows[fault.worst_row].level;
    // `fit` itself says which of several unlike runs it takes.
    if (fault.kind == Cause::slow_node) return true;
    return !level.empty() && !places.emplace(level, fault.first_bytes).second;
  });
  std::vector<std::string> warnings;
  for (const Fault& fault : std::span(faults).first(std::min(most_named, faults.size()))) {
    warnings.push_back(
        fault.factor == 1
            ? fmt::format("{}: {}. `collcast diagnose` gives the remedy",
                          rows[fault.worst_row].source.text(), fault.cause)
            : fmt::format(
                  "{}: {} is slow, and forecasts will repeat the fault: {}. `collcast diagnose` "
                  "gives a cause and a remedy",
                  rows[fault.worst_row].source.text(), fault.what, fault.evidence));
  }
  if (faults.size() > most_named)
    warnings.back() += fmt::format(", and lists {} lesser faults", faults.size() - most_named);
  return warnings;
}

}  // namespace collcast
