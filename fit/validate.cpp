#include "fit/validate.hpp"

#include <fmt/format.h>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/forecast/anchoring.hpp"
#include "collectives/forecast/parallel.hpp"
#include "fit/next_measurement.hpp"
#include "fit/timings/observation.hpp"
#include "fit/timings/runs.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

using Group = std::vector<const Comparison*>;

template <typename KeyOf>
auto group_by(const std::vector<Comparison>& comparisons, const KeyOf& key_of) {
  std::map<decltype(key_of(comparisons[0].row)), Group> groups;
  for (const Comparison& each : comparisons) groups[key_of(each.row)].push_back(&each);
  return groups;
}

ErrorSummary summarise(const std::string& label, const Group& group) {
  std::vector<double> errors;
  std::vector<double> ratios;
  std::vector<double> covered;
  std::vector<double> widths;
  for (const Comparison* const each : group) {
    errors.push_back(each->error());
    ratios.push_back(each->forecast.time_us / each->row.time_us);
    covered.push_back(each->is_covered() ? 1 : 0);
    widths.push_back(each->forecast.low_us > 0 ? each->forecast.high_us / each->forecast.low_us
                                               : 1);
  }
  return {label,
          group.size(),
          median(errors),
          quantile(errors, 0.9),
          std::ranges::max(errors),
          median(ratios) - 1,
          mean_of(covered),
          median(widths)};
}

/// `key_of` gives something to sort by, and a label.
template <typename KeyOf>
std::vector<ErrorSummary> summarise_by(const std::vector<Comparison>& comparisons,
                                       const KeyOf& key_of) {
  std::vector<ErrorSummary> summaries;
  for (const auto& [key, group] : group_by(comparisons, key_of))
    summaries.push_back(summarise(key.second, group));
  return summaries;
}

std::string algorithm_label(const Measurement& row) {
  return std::string(
      trim(kind_name(row.kind) + " " + (row.collective() ? row.algorithm : row.level)));
}

std::pair<int, std::string> size_band(const Measurement& row) {
  if (row.bytes < kibibyte) return {0, "below 1 KiB"};
  if (row.bytes < 64 * kibibyte) return {1, "1 KiB to below 64 KiB"};
  return row.bytes < 4 * mebibyte ? std::pair(2, "64 KiB to below 4 MiB")
                                  : std::pair(3, "4 MiB and above");
}

void add_regrets(Validation& validation) {
  std::vector<double> ours;
  std::vector<double> defaults;
  const auto call_of = [](const Measurement& row) {
    return std::tuple(row.kind, row.ranks, row.ranks_per_node, row.placement, row.bytes,
                      row.statistic, row.datatype, row.op, row.root);
  };
  for (const auto& [call, group] : group_by(validation.comparisons, call_of)) {
    if (!group[0]->row.collective()) continue;
    struct Option {
      double forecast_us = 0;
      bool is_indirect = false;
      std::vector<double> times_us;
    };
    std::map<std::tuple<std::string, Bytes, std::optional<int>>, Option> options;
    for (const Comparison* const each : group) {
      Option& option = options[{each->forecast.algorithm, each->row.segment_bytes.value_or(0),
                                each->row.fanout}];
      option.forecast_us = each->forecast.time_us;
      option.is_indirect = each->forecast.algorithm != each->forecast.effective_algorithm;
      option.times_us.push_back(each->row.time_us);
    }
    if (options.size() < 2) continue;
    const auto measured_us = [](const auto& option) { return median(option.second.times_us); };
    const double best_us = measured_us(*std::ranges::min_element(options, {}, measured_us));
    const auto chosen = std::ranges::min_element(options, {}, [](const auto& option) {
      return std::pair(option.second.forecast_us, option.second.is_indirect);
    });
    ours.push_back(measured_us(*chosen) / best_us - 1);
    for (const auto& option : options) {
      if (std::get<0>(option.first) == default_algorithm)
        defaults.push_back(measured_us(option) / best_us - 1);
    }
  }
  if (!ours.empty()) validation.mean_regret = mean_of(ours);
  if (!defaults.empty()) validation.default_regret = mean_of(defaults);
}

/// Ranks assumed parameters, and calls to time, by the error in the forecasts that they bear on.
std::vector<std::string> suggest_measurements(const std::vector<Comparison>& comparisons) {
  std::map<std::string, double> error_of;
  for (const Comparison& each : comparisons) {
    const double error =
        std::abs(std::log(std::max(1e-9, each.forecast.time_us) / each.row.time_us));
    for (const std::string& assumption : each.forecast.assumed) {
      const std::string parameter = assumption.substr(0, assumption.find(':'));
      error_of[fmt::format("measure {}, which is assumed: {}", parameter,
                           how_to_measure(Parameter::named(parameter)))] += error / 2;
    }
    const std::string scale =
        each.row.collective() ? fmt::format(" on {} ranks", each.row.ranks.value_or(0)) : "";
    error_of[fmt::format("fit timings of {}{} at sizes {}", algorithm_label(each.row), scale,
                         size_band(each.row).second)] += error;
  }
  std::vector<std::pair<std::string, double>> ranked(error_of.begin(), error_of.end());
  std::ranges::stable_sort(ranked, std::greater<>(),
                           [](const auto& entry) { return entry.second; });
  constexpr std::size_t most_suggestions = 4;
  std::vector<std::string> suggestions;
  for (std::size_t index = 0; index < std::min(ranked.size(), most_suggestions); ++index)
    suggestions.push_back(ranked[index].first);
  return suggestions;
}

/// Moves to the items what the machine knows by its timings alone, and counts the rest as skipped.
void admit_unscheduled(const Forecaster& forecaster, Observations& found) {
  std::map<std::string, std::size_t> skipped;
  for (Observation& each : found.unscheduled) {
    const AnchoredCollective* const anchors = forecaster.timed().of(each.problem.collective);
    if (forecaster.model() == Model::sendrecv && anchors != nullptr &&
        std::ranges::count(
            anchors->choices, name_key(each.row.algorithm),
            [](const AnchoredChoice& choice) { return name_key(choice.algorithm); }) > 0) {
      found.items.push_back(std::move(each));
    } else {
      ++skipped[algorithm_label(each.row)];
      ++found.skipped;
    }
  }
  for (const auto& [label, count] : skipped) {
    found.warnings.push_back(fmt::format(
        "skipped {} rows of {}: there is no schedule for it, and no timing of it was fitted", count,
        label));
  }
}

}  // namespace

double Comparison::error() const { return relative_error(forecast.time_us, row.time_us); }

Validation validate(const Machine& machine, const MeasurementSet& measurements,
                    std::optional<Model> model) {
  const Forecaster forecaster(machine, model);
  Validation validation{.model = forecaster.model(),
                        .warnings = measurements.warnings,
                        .assumed = measurements.assumed};
  Observations found = observations_of(machine, possible_rows(measurements, validation.warnings));
  admit_unscheduled(forecaster, found);
  std::vector<std::optional<Forecast>> forecasts(found.items.size());
  parallel_for(forecasts.size(), [&](std::size_t index) {
    forecasts[index] = forecast_of(forecaster, found.items[index]);
  });
  validation.skipped = found.skipped;
  validation.warnings.insert(validation.warnings.end(), found.warnings.begin(),
                             found.warnings.end());
  validation.assumed.insert(validation.assumed.end(), found.assumed.begin(), found.assumed.end());
  for (std::size_t index = 0; index < forecasts.size(); ++index) {
    const Observation& observation = found.items[index];
    const std::string library = underlying_library(observation.row);
    if (!library.empty() && !machine.library.empty() &&
        observation.problem.library != library_of(machine)) {
      add_once(validation.warnings, "the machine was fitted to " + machine.library +
                                        ", but some timings are of " + library);
    }
    if (const std::optional<Forecast>& forecast = forecasts[index]) {
      validation.comparisons.push_back({observation.row, *forecast});
      for (const std::string& assumption : forecast->assumed)
        add_once(validation.assumed, assumption);
      continue;
    }
    ++validation.skipped;
    add_once(validation.warnings,
             "skipped rows of " + algorithm_label(observation.row) + ": too costly to price");
  }
  const std::vector<Comparison>& comparisons = validation.comparisons;
  if (comparisons.empty()) {
    throw Error("there is no ping-pong or collective to compare with" +
                (validation.warnings.empty() ? "" : "; " + join(validation.warnings, "; ")));
  }
  using Row = const Measurement&;
  validation.overall =
      summarise_by(comparisons, [](Row) { return std::pair(0, std::string("all")); }).front();
  validation.by_algorithm =
      summarise_by(comparisons, [](Row row) { return std::pair(row.kind, algorithm_label(row)); });
  validation.by_size = summarise_by(comparisons, size_band);
  validation.by_ranks = summarise_by(comparisons, [](Row row) {
    return std::pair(row.ranks.value_or(2), std::to_string(row.ranks.value_or(2)));
  });
  add_regrets(validation);
  validation.next_measurements = suggest_measurements(comparisons);
  return validation;
}

}  // namespace collcast
