#include "collectives/selection/judgement.hpp"

#include <cmath>

#include "collectives/algorithms/defaults.hpp"
#include "collectives/forecast/anchoring.hpp"

namespace collcast {
namespace {

/// A gain counts for its expected value less this many deviations, so that a change must win with
/// odds of about three to two.
constexpr double caution = 0.25;
/// A smaller gain does not show in a run, and is not worth a rule.
constexpr double least_useful_gain = 0.03;

constexpr Effort screening_effort{.simulated = 256, .swept = 1 << 18, .sensitivities = false};

/// The slowest rank's time, unless only means over the ranks were timed.
Statistic timed_statistic(const Machine& machine, Collective collective) {
  const AnchoredCollective* const anchors = anchors_of(machine, collective);
  if (anchors == nullptr) return Statistic::max;
  for (const AnchoredChoice& choice : anchors->choices) {
    for (const AnchoredCurve& curve : choice.curves) {
      if (curve.details.statistic == Statistic::max) return Statistic::max;
    }
  }
  return Statistic::mean;
}

Problem as_governed(const Machine& machine, Problem problem) {
  problem.library = governed_library(machine, problem.library);
  return problem;
}

}  // namespace

std::string Judgement::evidence() const {
  constexpr std::array words = {"measured", "between measurements", "beyond the measurements",
                                "physics alone"};
  return words.at(static_cast<std::size_t>(basis));
}

Library governed_library(const Machine& machine, const Library& named) {
  if (!machine.trust.anchors && machine.inferred_defaults.empty()) return named;
  const Library measured = library_of(machine);
  return machine.library.empty() || !knows_default(measured, Collective::allreduce) ? measured
                                                                                    : named;
}

bool was_timed(const Machine& machine, const Problem& problem, const Choice& choice) {
  const Problem governed = as_governed(machine, problem);
  return timings_of(machine, governed, resolved_on(machine, governed, choice)) != nullptr;
}

Judge::Judge(const Machine& machine, Model model, const Problem& problem,
             const SelectOptions& options)
    : machine_(machine),
      model_(model),
      named_(problem),
      problem_(as_governed(machine, problem)),
      statistic_(timed_statistic(machine, problem.collective)),
      least_gain_(options.least_gain),
      adjustment_(options.adjustment),
      default_(price({}, {})) {}

std::optional<Judge::Priced> Judge::price(const Choice& wanted, const Effort& effort) const {
  const Choice choice = resolved_on(machine_, problem_, wanted);
  const Plan plan = plan_choice(machine_, problem_, choice);
  const std::optional<Timing> timing = evaluate(machine_, model_, plan.schedule, effort);
  if (!timing) return std::nullopt;
  const auto forecast = [&](Statistic statistic) {
    Forecast result = forecast_from(machine_, model_, problem_, choice, plan, *timing, statistic);
    if (adjustment_) result.time_us *= adjustment_(problem_, choice);
    return result;
  };
  const Forecast slowest = forecast(Statistic::max);
  return Priced{statistic_ == Statistic::max ? slowest : forecast(statistic_), slowest};
}

double Judge::rough_us(const Choice& choice) const {
  const std::optional<Priced> priced = price(choice, screening_effort);
  return priced ? priced->deciding.time_us : 0;
}

Judgement Judge::of(const Choice& choice) const {
  Judgement result{choice};
  if (default_) result.default_us = default_->deciding.time_us;
  const std::optional<Priced> priced = choice.is_default() ? default_ : price(choice, {});
  if (choice.is_default()) result.merit = 0;
  if (!priced) return result;
  result.time_us = priced->deciding.time_us;
  if (!default_) return result;
  result.basis = std::max(priced->deciding.basis, default_->deciding.basis);
  if (choice.is_default()) return result;
  result.gain = ratio_of(default_->deciding, priced->deciding);
  result.merit = std::log(result.gain.value) - std::log1p(least_gain_.value_or(least_useful_gain)) -
                 (least_gain_ ? 0 : caution * result.gain.deviation);
  // Most ranks may leave a call early while one is held up, and the program waits for that one.
  if (statistic_ == Statistic::mean) {
    const Ratio slowest = ratio_of(default_->slowest, priced->slowest);
    result.merit = std::min(result.merit, std::log(slowest.value));
  }
  return result;
}

Judgement Judge::best(const Expressible& expressible, const Premises& granted) const {
  Judgement best = of({});
  for (const Choice& choice : candidates_for(machine_, named_, expressible, granted)) {
    if (choice.is_default() || !runs_as_chosen(machine_, named_, choice) ||
        rough_us(choice) > hopeless_factor * best.default_us * std::exp(-best.merit))
      continue;
    if (Judgement judgement = of(choice); judgement.merit > best.merit) best = std::move(judgement);
  }
  return best;
}

}  // namespace collcast
