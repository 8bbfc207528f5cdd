#include "advice/diagnosis/forecasts.hpp"

#include <cmath>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "fit/messages/rates.hpp"
#include "fit/timings/observation.hpp"
#include "models/statistics.hpp"

namespace collcast::diagnosis {
namespace {

Outlook widened(const Forecast& forecast) {
  // A forecast's own interval would call one healthy row in twenty slow.
  constexpr double z_99 = 2.576;
  // A machine that was timed once knows nothing of how its next launch will differ.
  constexpr double least_factor = 1.5;
  const double interval = forecast.time_us > 0 ? forecast.high_us / forecast.time_us : 1;
  return {forecast.time_us, std::max(least_factor, std::pow(interval, z_99 / z_90))};
}

Outlook outlook_of_messages(const Machine& machine, const Measurement& row) {
  const std::size_t level =
      row.level.empty() ? farthest_known_level(machine) : machine.level_or_nearest(row.level);
  Request request = request_for(row);
  request.level = machine.levels[level].name;
  Outlook outlook = widened(predict(machine, request).forecasts.at(0));
  if (row.is(Collective::pingpong)) return outlook;
  // Few machines know their gaps and shared rates as well as their one-way times.
  constexpr double for_rates = 1.5;
  return {message_time_us(machine, level, row), outlook.factor * for_rates};
}

}  // namespace

Outlook outlook_of(const Machine& machine, const Measurement& row, const std::string& algorithm) {
  if (!row.collective()) return outlook_of_messages(machine, row);
  if (row.groups > 1) throw Error("calls of several groups at once are not modelled");
  if (row.ranks == 1) throw Error("one rank sends nothing");
  Request request = request_for(row);
  if (algorithm != row.algorithm) {
    request.segment_bytes = 0;
    request.fanout.reset();
    request.protocol.reset();
  }
  request.algorithm = algorithm.empty() ? default_algorithm : algorithm;
  return widened(predict(machine, request).forecasts.at(0));
}

std::optional<Outlook> offloaded(const Machine& machine, const Measurement& row) {
  if (!machine.in_network || !row.collective()) return std::nullopt;
  const auto entry = std::ranges::find_if(catalogue(), [&](const Algorithm& each) {
    return each.collective == row.collective() && each.is(Algorithm::in_network);
  });
  if (entry == catalogue().end()) return std::nullopt;
  const Outlook outlook = outlook_of(machine, row, entry->name);
  const bool wins = outlook.time_us < outlook_of(machine, row, default_algorithm).time_us;
  return wins ? std::optional(outlook) : std::nullopt;
}

std::vector<Forecast> library_forecasts(const Machine& machine, const Measurement& row) {
  Request request = request_for(row);
  request.library_only = true;
  request.protocol.reset();
  std::vector<Forecast> forecasts;
  try {
    forecasts = predict(machine, request).forecasts;
  } catch (const Error&) {
    return {};
  }
  std::erase_if(forecasts, [](const Forecast& each) {
    return each.algorithm == default_algorithm || each.algorithm != each.effective_algorithm ||
           each.algorithm.starts_with("innetwork");
  });
  return forecasts;
}

bool is_of_nccl(const Measurement& row) {
  return !row.library.empty() && recognise_library(row.library).family == Family::nccl;
}

std::optional<Problem> problem_of(const Measurement& row) {
  if (!row.collective() || !row.ranks) return std::nullopt;
  try {
    return on_any_gpus(problem_for(Machine{}, request_for(row)));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> effective_algorithm(const Measurement& row, const std::string& algorithm,
                                               const Machine* machine) {
  std::optional<Problem> problem = problem_of(row);
  if (!problem) return std::nullopt;
  if (machine != nullptr && machine->node.gpu) problem->gpus = gpus_for(*machine, *problem);
  try {
    return build_schedule(*problem, algorithm).algorithm;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> fallback_of(const Measurement& row) {
  const Algorithm* const entry =
      find_algorithm(row.collective().value_or(Collective::pingpong), row.algorithm);
  if (entry == nullptr || is_of_nccl(row) || entry->name == default_algorithm ||
      entry->is(Algorithm::composed) || entry->is(Algorithm::in_network))
    return std::nullopt;
  const std::optional<std::string> runs = effective_algorithm(row, entry->name);
  return runs == entry->name ? std::nullopt : runs;
}

}  // namespace collcast::diagnosis
