#include "collectives/study/own_forecast.hpp"

#include <cmath>

#include "collectives/schedule/programs.hpp"

namespace collcast {
namespace {

/// A built-in algorithm that sends the same bytes between the same ranks, in the same time.
std::optional<Choice> built_in_twin(const Machine& machine, Model model, const Schedule& own,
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
    const Schedule other = plan_choice(machine, problem, choice).schedule;
    if (other.algorithm != entry.name || other.message_count() > max_listed_messages) continue;
    const std::optional<Timing> timing = evaluate(machine, model, other);
    if (timing && std::abs(timing->slowest_us - own_us) <= tolerance * own_us &&
        traffic_of(other) == traffic)
      return choice;
  }
  return std::nullopt;
}

}  // namespace

Forecast forecast_own(const Machine& machine, const Request& request,
                      const OwnAlgorithm& algorithm) {
  const Problem problem = problem_for(machine, request);
  const Model model = model_for(machine, request.model);
  Plan plan{build_schedule(problem, algorithm)};
  const Timing timing = simulate(machine, model, plan.schedule);
  Choice choice{.algorithm = algorithm.name};
  std::string note;
  if (machine.trust.anchors || !machine.trust.calibrations.empty()) {
    if (const std::optional<Choice> twin =
            built_in_twin(machine, model, plan.schedule, timing.slowest_us)) {
      choice = *twin;
      plan = plan_choice(machine, problem, choice);
      note = "sends what " + choice.algorithm + " does, and so is corrected as that is";
    }
  }
  Forecast forecast =
      forecast_from(machine, model, problem, choice, plan, timing, request.statistic);
  forecast.algorithm = forecast.effective_algorithm = algorithm.name;
  forecast.in_library = false;
  forecast.note = note;
  return forecast;
}

}  // namespace collcast
