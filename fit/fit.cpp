#include "fit/fit.hpp"

#include <fmt/format.h>

#include <set>

#include "collectives/forecast/parallel.hpp"
#include "fit/anchoring/anchors.hpp"
#include "fit/gpu/gpu_base.hpp"
#include "fit/gpu/gpu_kernels.hpp"
#include "fit/messages/compute.hpp"
#include "fit/messages/first_estimate.hpp"
#include "fit/messages/rates.hpp"
#include "fit/next_measurement.hpp"
#include "fit/refinement/calibration.hpp"
#include "fit/sample.hpp"
#include "fit/timings/anomalies.hpp"
#include "fit/timings/runs.hpp"
#include "models/assumption.hpp"
#include "models/notes.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

constexpr std::size_t max_fitted_collectives = 200'000;

void refuse_too_many_calls(const std::vector<Measurement>& rows) {
  if (rows.size() <= max_fitted_collectives) return;
  const auto call_of = [](const Measurement& row) {
    return std::tuple(row.kind, std::string_view(row.algorithm), std::string_view(row.protocol),
                      row.ranks, row.ranks_per_node, row.bytes, row.segment_bytes, row.fanout,
                      row.datatype, row.op, row.root);
  };
  std::set<decltype(call_of(rows[0]))> calls;
  for (const Measurement& row : rows) {
    if (row.collective() && !row.is(Collective::pingpong)) calls.insert(call_of(row));
    if (calls.size() > max_fitted_collectives) {
      throw InputError(row.source,
                       fmt::format("there are more different calls of collectives than the limit "
                                   "of {} for one fit",
                                   max_fitted_collectives));
    }
  }
}

void assume_levels(std::vector<Measurement>& rows, FitResult& result) {
  for (Measurement& row : rows) {
    if (row.collective() || row.is_local() || !row.level.empty()) continue;
    row.level = inter_node;
    add_once(result.assumed, "level: inter_node where a file does not say; give --level");
  }
}

void require_enough(const std::vector<Measurement>& rows, const Observations& observations) {
  std::set<std::tuple<Bytes, Rank, std::string>> distinct;
  for (const auto* const group : {&observations.items, &observations.unscheduled}) {
    for (const Observation& each : *group)
      distinct.emplace(each.row.bytes, each.problem.ranks(), each.level ? "" : each.row.algorithm);
  }
  const bool has_gaps = std::ranges::count(rows, Kind(Probe::gap), &Measurement::kind) >= 3;
  if (distinct.size() >= least_fitted_sizes || (has_gaps && !distinct.empty())) return;
  throw InputError(
      {rows.empty() ? "fit" : rows[0].source.file},
      fmt::format("too few points: a fit needs a ping-pong or a collective at {} or more sizes, "
                  "and there are {}{}",
                  least_fitted_sizes, distinct.size(),
                  observations.warnings.empty() ? "" : "; " + join(observations.warnings, "; ")));
}

MeasuredRange range_of(const std::vector<Observation>& observations,
                       const std::vector<Measurement>& rows) {
  MeasuredRange range{.smallest_bytes = max_bytes};
  for (const Observation& each : observations) {
    range.smallest_bytes = std::min(range.smallest_bytes, each.row.bytes);
    range.largest_bytes = std::max(range.largest_bytes, each.row.bytes);
    if (each.level) continue;
    range.max_nodes = std::max(range.max_nodes, each.problem.layout.nodes());
    range.max_ranks_per_node =
        std::max(range.max_ranks_per_node, each.problem.layout.ranks_per_node);
  }
  for (const Measurement& row : rows) {
    if (row.collective() || row.level.empty()) continue;
    const Rank ranks = row.is(Probe::pairs) ? row.ranks.value_or(2) : 2;
    range.max_nodes = std::max(range.max_nodes, row.level == inter_node ? 2 : 1);
    range.max_ranks_per_node =
        std::max(range.max_ranks_per_node, row.level == inter_node ? ranks / 2 : ranks);
  }
  return range;
}

/// The standard deviation of the normal distribution that has the same 90% range as `log_ratios`.
double deviation_of(const std::vector<double>& log_ratios) {
  std::vector<double> sizes = log_ratios;
  for (double& size : sizes) size = std::abs(size);
  return sizes.empty() ? 0 : quantile(sizes, 0.9) / z_90;
}

/// `held_out` is the relative error of the points when left out of the fit, where that is known.
void report_errors(Model model, const std::vector<Target>& targets,
                   const std::vector<double>& held_out, FitResult& result) {
  if (targets.empty()) return;
  std::vector<double> log_ratios(targets.size());
  parallel_for(targets.size(), [&](std::size_t index) {
    const Measurement& row = targets[index].observation.row;
    const std::optional<Timing> timing =
        time_target(result.machine, model, targets[index], {.sensitivities = false});
    log_ratios[index] =
        std::log(std::max(1e-9, timing.value_or(Timing{}).time_us(row.statistic)) / row.time_us);
  });
  std::vector<double> errors;
  errors.reserve(log_ratios.size());
  for (const double log_ratio : log_ratios) errors.push_back(std::abs(std::expm1(log_ratio)));
  result.models.push_back({model, median(errors), std::ranges::max(errors),
                           held_out.empty() ? std::nullopt : std::optional(median(held_out))});
  constexpr double largest_deviation = 5;
  result.machine.evidence.fit_error[model] =
      std::min(largest_deviation, std::max(deviation_of(log_ratios), deviation_of(held_out)));
}

void warn_of_poor_fit(FitResult& result) {
  // Two allocations of one machine differ by up to a fifth.
  constexpr double poor_median_error = 0.25;
  const auto best = std::ranges::min_element(result.models, {}, &ModelError::median_error);
  if (best == result.models.end()) return;
  // Curves bend to noise too, which only the points left out can show.
  const double error = std::max(best->median_error, best->held_out_median_error.value_or(0));
  if (error <= poor_median_error) return;
  result.warnings.push_back(fmt::format(
      "the models explain little: the best is {:.0f}% from the timings in the median, so trust no "
      "forecast far from them; check --ranks, --ppn and the topology, and run `collcast diagnose`",
      100 * error));
}

void list_assumptions(FitResult& result) {
  for (const auto& [parameter, provenance] : result.machine.provenance) {
    if (provenance.origin == Origin::assumed && matters_to_library(result.machine, parameter))
      result.assumed.push_back(describe_assumption(parameter, provenance));
  }
  if (!result.machine.evidence.anchors) return;
  for (const AnchoredCollective& timed : result.machine.evidence.anchors->collectives) {
    for (const AnchoredChoice& choice : timed.choices) {
      for (const StandIn& each : choice.is_identified ? choice.stand_ins : std::vector<StandIn>()) {
        result.assumed.push_back(fmt::format(
            "{} default from {}: {}, inferred from the timings", name_of(timed.collective),
            format_bytes(each.from_bytes),
            each.algorithm == default_algorithm ? "Open MPI 4.1's choice" : each.algorithm));
      }
    }
  }
}

}  // namespace

FitResult fit_machine(const MeasurementSet& measurements, const FitOptions& given_options) {
  refuse_too_many_calls(measurements.measurements);
  FitOptions options = given_options;
  if (!options.sockets) options.sockets = measurements.sockets_per_node;
  if (!options.cores_per_socket) options.cores_per_socket = measurements.cores_per_socket;
  FitResult result{.warnings = measurements.warnings, .assumed = measurements.assumed};
  std::vector<Measurement> rows = possible_rows(measurements, result.warnings);
  const std::optional<Compute> compute = extract_compute(rows);
  assume_levels(rows, result);
  rows = like_runs(rows, options, result.warnings);
  const Outliers outliers = set_aside_outliers(rows);
  result.rows = rows;
  add_implied_rows(rows, options.base, result.assumed);

  Machine& machine = result.machine = first_estimate(rows, options, result.warnings);
  for (const Measurement& row : rows) {
    if (machine.library.empty()) machine.library = underlying_library(row);
  }
  infer_nic_rate(machine, rows);
  drop_unused_kernels(machine, rows, result.assumed);
  const Observations found = observations_of(machine, rows);
  require_enough(rows, found);
  result.skipped = found.skipped;
  result.warnings.insert(result.warnings.end(), found.warnings.begin(), found.warnings.end());
  result.assumed.insert(result.assumed.end(), found.assumed.begin(), found.assumed.end());
  const std::vector<Observation> observations = merge_repeats(found.items);
  const auto collectives = static_cast<std::size_t>(
      std::ranges::count_if(observations, [](const Observation& each) { return !each.level; }));
  std::vector<Observation> anchored = merge_repeats(found.unscheduled);

  std::vector<Target> targets;
  std::vector<double> held_out;
  if (collectives > 0) {
    Refinement refinement;
    std::tie(targets, refinement) = fit_collectives(observations, options, result);
    for (const double log_ratio : refinement.held_out)
      held_out.push_back(std::abs(std::expm1(-log_ratio)));
  } else {
    for (const Observation& each : observations) targets.push_back({each});
    for (const Level& level : machine.levels) {
      const std::vector<double> errors =
          held_out_errors(points_of(rows, Collective::pingpong, level.name),
                          curve_options(machine, level, options.segments));
      held_out.insert(held_out.end(), errors.begin(), errors.end());
    }
  }
  result.points = observations.size() + anchored.size();
  // On a ping-pong the three models are one curve, so they share its cross-validation.
  // These figures only sum a model up, so a sample of the timings is enough.
  constexpr std::size_t most_reported = 32;
  const auto is_large = [](const Target& each) {
    return each.schedule.message_count() > rough_effort.swept;
  };
  if (std::ranges::any_of(targets, is_large)) targets = sample_of(targets, most_reported);
  for (const Model model : all_models)
    report_errors(model, targets,
                  collectives == 0 || model == Model::sendrecv ? held_out : std::vector<double>(),
                  result);
  anchored.insert(anchored.end(), observations.begin(), observations.end());
  std::ranges::move(settle_outliers(outliers, result), std::back_inserter(anchored));
  machine.evidence.measured = range_of(anchored, rows);
  options.progress("anchoring the physics on the timings");
  if (compute) machine.node.compute = compute;
  anchor_on(anchored, result);
  warn_of_poor_fit(result);
  list_assumptions(result);
  result.next_measurement = most_helpful_measurement(machine);
  return result;
}

}  // namespace collcast
