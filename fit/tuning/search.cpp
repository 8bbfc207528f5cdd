#include "fit/tuning/search.hpp"

#include "models/notes.hpp"

namespace collcast {

Survey::Survey(MeasurementSet probed, const FitOptions& fitting, const Bench& bench, Tuning& result)
    : measurements_(std::move(probed)), fitting_(fitting), bench_(bench), result_(result) {
  refit();
}

MeasurementSet Survey::time(const std::vector<TrialCall>& calls, double budget_s) {
  if (calls.empty()) return {};
  MeasurementSet more = bench_.time_forced(calls, budget_s);
  for (const Measurement& row : more.measurements) {
    measurements_.measurements.push_back(row);
    if (row.collective()) timed_.insert(collcast::call_of(row));
  }
  result_.timed = timed_.size();
  add_new(measurements_.warnings, more.warnings);
  return more;
}

void Survey::refit() {
  FitResult fitted = fit_machine(measurements_, fitting_);
  result_.machine = std::move(fitted.machine);
  add_new(result_.warnings, measurements_.warnings);
  result_.assumed = fitted.assumed;
}

std::vector<Entrant> ranked_choices(TrialCall call, const TrialForecaster& forecaster) {
  const Problem problem = forecaster.problem_of(call);
  std::vector<Entrant> ranked;
  for (const Choice& choice :
       candidates_for(forecaster.machine, problem, forecaster.selection.expressible)) {
    call.choice = choice;
    if (runs_as_chosen(forecaster.machine, problem, choice))
      ranked.push_back({call, forecaster.forecast_us(call)});
  }
  std::ranges::stable_sort(ranked, {}, &Entrant::forecast_us);
  return ranked;
}

std::vector<TrialCall> affordable_calls(std::vector<Entrant> wanted,
                                        const TrialForecaster& forecaster, double budget_s) {
  // The probe wants three, and makes do with fewer for some.
  constexpr double samples = 2.5;
  std::ranges::stable_sort(
      wanted, {}, [](const Entrant& each) { return std::pair(each.priority, each.call.bytes); });
  std::vector<TrialCall> calls;
  for (const Entrant& each : wanted) {
    const double cost_s = samples * forecaster.sample_s(each.call);
    if (cost_s > budget_s) continue;
    budget_s -= cost_s;
    calls.push_back(each.call);
  }
  return calls;
}

}  // namespace collcast
