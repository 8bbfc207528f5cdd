#include "collectives/forecast/predict.hpp"

#include <fmt/format.h>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/defaults.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "collectives/forecast/interval.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/schedule/programs.hpp"

namespace collcast {
namespace {

std::vector<Choice> choices_to_price(const Forecaster& forecaster, const Request& request,
                                     const Problem& problem, Prediction& prediction) {
  const TimedChoices& timed = forecaster.timed();
  std::vector<Choice> choices;
  if (!request.algorithm.empty()) {
    choices.push_back(timed.named(problem, request.algorithm));
    if (choices[0].entry == nullptr && prediction.model != Model::sendrecv)
      throw Error(request.algorithm +
                  " is known by its timings alone, which need the sendrecv model");
    return choices;
  }
  for (const Algorithm& entry : algorithms_for(problem)) {
    if (entry.collective != problem.collective ||
        (entry.is(Algorithm::needs_racks) && !racks_for(forecaster.machine(), problem.layout)) ||
        (entry.is(Algorithm::in_network) && !forecaster.machine().in_network && !problem.gpus))
      continue;
    Choice choice = choice_of(entry, problem.segment_bytes, problem.fanout);
    if (request.library_only && !library_can_run(choice, problem.library) &&
        timed.of(problem, choice) == nullptr)
      continue;
    if (const auto objection = entry.objection_to(problem)) {
      if (!entry.is(Algorithm::two_ranks) || problem.collective == Collective::pingpong)
        add_once(prediction.warnings, "skipped: " + *objection);
      prediction.skipped.push_back(entry.name);
    } else {
      choices.push_back(std::move(choice));
    }
  }
  // Among equal times, `default` should follow the algorithm that it runs.
  std::stable_partition(choices.begin(), choices.end(), [](const Choice& choice) {
    return !choice.is_default() && !choice.entry->is(Algorithm::in_network);
  });
  if (prediction.model == Model::sendrecv && problem.library == timed.library()) {
    for (Choice& choice : timed.unscheduled(problem.collective))
      choices.push_back(std::move(choice));
  }
  return choices;
}

/// The machine with `level` between every pair of ranks.
Machine at_one_level(const Machine& machine, std::size_t level) {
  Machine flat = machine;
  flat.levels = {machine.levels[level]};
  flat.levels[0].cores.reset();
  return flat;
}

std::size_t require_level(const Machine& machine, const std::string& name) {
  if (const auto level = machine.find_level(name)) return *level;
  if (is_standard_level(name)) return machine.level_or_nearest(name);
  throw unknown_name("level", name, machine.level_names());
}

void note_caveats(const Machine& machine, const Problem& problem, Prediction& prediction) {
  std::vector<std::string> estimated;
  for (const Forecast& forecast : prediction.forecasts) {
    if (forecast.method == Method::estimate) estimated.push_back(forecast.algorithm);
    for (const std::string& assumption : forecast.assumed) add_once(prediction.assumed, assumption);
    if (forecast.algorithm != default_algorithm) continue;
    if (forecast.timings_alone) {
      prediction.assumed.push_back(
          fmt::format("it is not public which algorithm {} picks by default, so its default is "
                      "forecast from its timings",
                      machine.library.empty() ? "this library" : machine.library));
    } else if (const auto caveat = default_caveat(problem); caveat && forecast.note.empty()) {
      prediction.assumed.push_back(*caveat);
    }
  }
  if (!estimated.empty()) {
    prediction.warnings.push_back(estimate_warning(estimated));
  }
  for (const std::string& caveat : gpu_caveats(problem)) prediction.warnings.push_back(caveat);
  for (const std::string& warning : extrapolation_warnings(machine.evidence, problem))
    prediction.warnings.push_back(warning);
}

Prediction predict_on(const Machine& machine, const Request& request) {
  const Forecaster forecaster(machine, request.model);
  const Problem problem = forecaster.problem_for(request);
  Prediction prediction{
      .model = forecaster.model(), .library = problem.library, .datatype = problem.datatype};
  std::vector<Choice> choices = choices_to_price(forecaster, request, problem, prediction);
  std::vector<WhatRuns> runs;
  runs.reserve(choices.size());
  for (Choice& choice : choices) {
    if (request.protocol) choice.protocol = request.protocol;
    runs.push_back(forecaster.what_runs(problem, choice));
  }

  // Algorithms that fall back to the same schedule are priced once.
  const auto first_alike = [&](std::size_t index) {
    const auto key = [](const WhatRuns& each) {
      const Schedule& schedule = each.schedule;
      const Problem& call = schedule.problem;
      return std::tuple_cat(std::tie(schedule.algorithm, call.segment_bytes, call.fanout,
                                     call.library, call.phase_algorithms),
                            std::tuple(schedule.phases.size()));
    };
    // A default that splits a call by node may share its name with another composition.
    if (choices[index].is_default() && problem.layout.ranks_per_node > 1) return index;
    return static_cast<std::size_t>(std::ranges::find(runs, key(runs[index]), key) - runs.begin());
  };
  const Effort effort{.simulated = request.reference ? max_listed_messages : Effort{}.simulated};
  std::vector<std::optional<Timing>> timings(choices.size());
  const auto price = [&](std::size_t index) {
    if (first_alike(index) != index) return;
    const Schedule& schedule = runs[index].schedule;
    timings[index] = request.reference ? simulate(machine, prediction.model, schedule)
                                       : evaluate(machine, prediction.model, schedule);
  };
  // Threads do not pay for small jobs, and multiply the memory of the largest.
  constexpr Rank least_parallel_ranks = 1 << 7;
  constexpr Rank most_ranks_in_memory = 1 << 21;
  parallel_for(choices.size(), price,
               problem.ranks() < least_parallel_ranks ? 1 : most_ranks_in_memory / problem.ranks());

  for (std::size_t index = 0; index < choices.size(); ++index) {
    const std::optional<Timing>& timing = timings[first_alike(index)];
    if (!timing) {
      const std::string reason = fmt::format("{} is too costly to price on {} ranks",
                                             choices[index].name(), problem.ranks());
      if (!request.algorithm.empty()) throw Error(reason + "; use fewer ranks or larger segments");
      prediction.skipped.push_back(choices[index].name());
      prediction.warnings.push_back("skipped: " + reason);
      continue;
    }
    prediction.forecasts.push_back(forecaster.forecast(
        {problem, choices[index], runs[index], *timing, effort}, request.statistic));
  }
  std::ranges::stable_sort(prediction.forecasts, {}, [](const Forecast& forecast) {
    return std::pair(forecast.time_us, forecast.algorithm != forecast.effective_algorithm);
  });
  note_caveats(machine, problem, prediction);
  return prediction;
}

}  // namespace

Prediction predict(const Machine& machine, const Request& request) {
  if (!request.level.empty())
    return predict_on(at_one_level(machine, require_level(machine, request.level)), request);
  if (request.collective == Collective::pingpong && request.ppn == 1)
    return predict_on(at_one_level(machine, farthest_known_level(machine)), request);
  return predict_on(machine, request);
}

}  // namespace collcast
