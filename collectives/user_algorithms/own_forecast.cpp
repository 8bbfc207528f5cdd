#include "collectives/user_algorithms/own_forecast.hpp"

#include <cmath>

#include "collectives/schedule/programs.hpp"

namespace collcast {
namespace {

/// A built-in algorithm that sends the same bytes between the same ranks, in the same time.
std::optional<Choice> built_in_twin(const Forecaster& forecaster, const Schedule& own,
                                    double own_us) {
  // As near as a fast path keeps to the simulator.
  constexpr double tolerance = 0.01;
  const Problem& problem = own.problem;
  const std::vector<Traffic> traffic = traffic_of(own);
  for (const Algorithm& entry : catalogue()) {
    if (entry.collective != problem.collective || entry.name == default_algorithm ||
        entry.is(Algorithm::in_network) || entry.objection_to(problem))
      continue;
    Choice choice = choice_of(entry, problem.segment_bytes, problem.fanout);
    const Schedule other = forecaster.what_runs(problem, choice).schedule;
    if (other.algorithm != entry.name || other.message_count() > max_listed_messages) continue;
    const std::optional<Timing> timing = evaluate(forecaster.machine(), forecaster.model(), other);
    if (timing && std::abs(timing->slowest_us - own_us) <= tolerance * own_us &&
        traffic_of(other) == traffic)
      return choice;
  }
  return std::nullopt;
}

}  // namespace

Forecast forecast_own(const Machine& machine, const Request& request,
                      const OwnAlgorithm& algorithm) {
  const Forecaster forecaster(machine, request.model);
  PricedCall call{forecaster.problem_for(request), {.algorithm = algorithm.name}};
  call.runs = {build_schedule(call.problem, algorithm)};
  call.timing = simulate(machine, forecaster.model(), call.runs.schedule);
  std::string note;
  if (machine.evidence.anchors || !machine.evidence.calibrations.empty()) {
    if (const std::optional<Choice> twin =
            built_in_twin(forecaster, call.runs.schedule, call.timing.slowest_us)) {
      call.choice = *twin;
      call.runs = forecaster.what_runs(call.problem, *twin);
      note = "sends what " + twin->algorithm + " does, and so is corrected as that is";
    }
  }
  Forecast forecast = forecaster.forecast(call, request.statistic);
  forecast.algorithm = forecast.effective_algorithm = algorithm.name;
  forecast.in_library = false;
  forecast.note = note;
  return forecast;
}

}  // namespace collcast
