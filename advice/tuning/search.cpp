#include "advice/tuning/search.hpp"

#include "collectives/forecast/parallel.hpp"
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
  // What the fit assumes is not passed on: it only steers what is timed, and timings decide.
  result_.machine = fit_machine(measurements_, fitting_).machine;
  add_new(result_.warnings, measurements_.warnings);
}

std::vector<Entrant> ranked_choices(TrialCall call, const TrialPricer& pricer) {
  const Problem problem = pricer.problem_of(call);
  std::vector<Entrant> ranked;
  for (const Choice& choice :
       candidates_for(pricer.with_sendrecv(), problem, pricer.selection.expressible,
                      pricer.selection.premises_for(call.collective))) {
    call.choice = choice;
    if (runs_as_chosen(pricer.with_sendrecv(), problem, choice))
      ranked.push_back({call, pricer.forecast_us(call)});
  }
  std::ranges::stable_sort(ranked, {}, &Entrant::forecast_us);
  return ranked;
}

std::map<Premise, double> further_gains(const std::vector<TrialSite>& sites,
                                        const TrialPricer& pricer) {
  const SelectOptions& selection = pricer.selection;
  struct Quickest {
    double allowed_us = never_us;
    std::map<Premise, double> barred_us;
  };
  std::vector<Quickest> quickest(sites.size());
  parallel_for(sites.size(), [&](std::size_t index) {
    TrialCall call = sites[index].call;
    if (!selection.may_change(call.collective)) return;
    const Problem problem = pricer.problem_of(call);
    for (const Choice& choice :
         candidates_for(pricer.with_sendrecv(), problem, selection.expressible, every_premise())) {
      if (!runs_as_chosen(pricer.with_sendrecv(), problem, choice)) continue;
      call.choice = choice;
      const Premises lacking = lacking_premises(selection, problem, choice);
      double& best_us =
          lacking.empty()
              ? quickest[index].allowed_us
              : quickest[index].barred_us.try_emplace(*lacking.begin(), never_us).first->second;
      best_us = std::min(best_us, pricer.forecast_us(call));
    }
  });
  const bool has_times =
      std::ranges::any_of(sites, [](const TrialSite& site) { return site.network_s > 0; });
  double total = 0;
  std::map<Premise, double> saved;
  for (std::size_t index = 0; index < sites.size(); ++index) {
    const double weight = has_times ? sites[index].network_s : 1;
    total += weight;
    for (const auto& [premise, time_us] : quickest[index].barred_us) {
      const double share = 1 - time_us / quickest[index].allowed_us;
      saved[premise] += share > 0 && share < 1 ? weight * share : 0;
    }
  }
  for (auto& [premise, amount] : saved) amount = total / (total - amount);
  return saved;
}

std::vector<TrialCall> affordable_calls(std::vector<Entrant> wanted, const TrialPricer& pricer,
                                        double budget_s) {
  // The probe wants three, and makes do with fewer for some.
  constexpr double samples = 2.5;
  std::ranges::stable_sort(
      wanted, {}, [](const Entrant& each) { return std::pair(each.priority, each.call.bytes); });
  std::vector<TrialCall> calls;
  for (const Entrant& each : wanted) {
    const double cost_s = samples * pricer.sample_s(each.call);
    if (cost_s > budget_s) continue;
    budget_s -= cost_s;
    calls.push_back(each.call);
  }
  return calls;
}

}  // namespace collcast
