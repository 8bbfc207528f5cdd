#include "fit/timings/observation.hpp"

#include <fmt/format.h>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/defaults.hpp"
#include "fit/timings/runs.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// Why a row cannot be forecast even from its timings; nothing if it can.
std::optional<std::string> objection_to(const Machine& machine, const Problem& problem,
                                        const Algorithm* entry) {
  if (problem.ranks() == 1) return "one rank sends nothing";
  if (entry == nullptr) return std::nullopt;
  if (entry->is(Algorithm::in_network) && !machine.in_network && !problem.gpus)
    return "it needs --in-network";
  return entry->objection_to(problem);
}

Observation observe_collective(const Machine& machine, const Measurement& row,
                               Observations& notes) {
  if (!row.ranks) {
    throw InputError(row.source, "the log does not say on how many ranks this " +
                                     kind_name(row.kind) + " ran; give --ranks (and --ppn)");
  }
  if (!row.ranks_per_node)
    add_once(notes.assumed, "ranks per node: 1 where a file does not say; give --ppn");
  Observation observation{row};
  if (row.algorithm.empty()) observation.row.algorithm = default_algorithm;
  try {
    observation.problem = problem_for(machine, request_for(row));
  } catch (const Error& error) {
    throw InputError(row.source, error.what());
  }
  // GPU calls are timed back to back, so the mean over the ranks is the slowest's time.
  if (observation.problem.gpus) observation.row.statistic = Statistic::max;
  observation.is_opaque =
      observation.row.algorithm == default_algorithm &&
      (underlying_library(row).empty() ||
       !knows_default(observation.problem.library, observation.problem.collective));
  return observation;
}

}  // namespace

Request request_for(const Measurement& row) {
  const std::string library = underlying_library(row);
  const bool fits_datatype = row.datatype && row.bytes % width_of(*row.datatype) == 0;
  return {.collective = row.collective().value_or(Collective::pingpong),
          .ranks = row.collective() ? row.ranks.value_or(2) : 2,
          .ppn = row.collective() ? row.ranks_per_node.value_or(1) : 1,
          .bytes = row.bytes,
          .library = library.empty() ? std::nullopt : std::optional(recognise_library(library)),
          .datatype = fits_datatype ? row.datatype : std::nullopt,
          .op = row.op,
          .root = row.root,
          .segment_bytes = row.segment_bytes.value_or(0),
          .fanout = row.fanout,
          .placement = row.placement,
          .statistic = row.collective() ? row.statistic : Statistic::max,
          .protocol = find_named<Protocol>(row.protocol)};
}

Observations observations_of(const Machine& machine, const std::vector<Measurement>& rows) {
  Observations result;
  std::map<std::string, std::size_t> skipped;
  for (const Measurement& row : rows) {
    if (row.is(Collective::pingpong)) {
      const std::size_t level =
          row.level.empty() ? farthest_known_level(machine) : machine.level_or_nearest(row.level);
      if (machine.levels[level].name != row.level && machine.levels.size() > 1) {
        add_once(result.assumed,
                 fmt::format("level: ping-pongs {} are taken as {}",
                             row.level.empty() ? "with no level" : "at " + row.level,
                             machine.levels[level].name));
      }
      result.items.push_back({row, problem_for(machine, request_for(row)), level});
      result.items.back().row.statistic = Statistic::max;
    } else if (row.collective()) {
      Observation observation = observe_collective(machine, row, result);
      const Problem& problem = observation.problem;
      const Algorithm* const entry =
          find_algorithm(problem.collective, observation.row.algorithm, problem.library);
      // One that is made of a vendor's own algorithms is as unknown as they are.
      observation.is_unscheduled =
          entry == nullptr || (entry->is(Algorithm::uses_defaults) &&
                               !knows_default(problem.library, Collective::reduce));
      if (const auto reason = objection_to(machine, problem, entry)) {
        ++skipped[fmt::format("{} {}: {}", kind_name(row.kind), row.algorithm, *reason)];
        ++result.skipped;
      } else {
        (observation.is_unscheduled ? result.unscheduled : result.items)
            .push_back(std::move(observation));
      }
    }
  }
  for (const auto& [what, count] : skipped)
    result.warnings.push_back(fmt::format("skipped {} rows of {}", count, what));
  return result;
}

std::vector<Observation> merge_repeats(const std::vector<Observation>& observations) {
  const auto call_of = [](const Observation& each) {
    const Problem& problem = each.problem;
    return std::tuple(problem.collective, each.row.algorithm, each.level, problem.ranks(),
                      problem.layout.ranks_per_node, problem.layout.placement, problem.bytes(),
                      problem.datatype, problem.op, problem.root, problem.segment_bytes,
                      problem.fanout, each.row.statistic, each.row.protocol);
  };
  std::map<decltype(call_of(observations[0])), std::vector<const Observation*>> calls;
  for (const Observation& each : observations) calls[call_of(each)].push_back(&each);
  std::vector<Observation> merged;
  for (const auto& [call, repeats] : calls) {
    std::vector<double> times_us;
    for (const Observation* each : repeats) times_us.push_back(each->row.time_us);
    merged.push_back(*repeats.front());
    merged.back().row.time_us = median(times_us);
  }
  return merged;
}

std::optional<Forecast> forecast_of(const Forecaster& forecaster, const Observation& observation) {
  if (!observation.level) {
    Choice choice = forecaster.timed().named(observation.problem, observation.row.algorithm);
    choice.protocol = find_named<Protocol>(observation.row.protocol);
    return forecaster.forecast(observation.problem, choice, observation.row.statistic);
  }
  Request request = request_for(observation.row);
  request.model = forecaster.model();
  request.level = forecaster.machine().levels[*observation.level].name;
  return predict(forecaster.machine(), request).forecasts.at(0);
}

}  // namespace collcast
