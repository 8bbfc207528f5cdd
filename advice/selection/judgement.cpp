#include "advice/selection/judgement.hpp"

#include <cmath>
#include <numbers>

#include "collectives/algorithms/defaults.hpp"
#include "collectives/forecast/interval.hpp"

namespace collcast {
namespace {

constexpr Effort screening_effort{.simulated = 256, .swept = 1 << 14, .sensitivities = false};

/// The slowest rank's time, unless only means over the ranks were timed.
Statistic timed_statistic(const AnchoredCollective* anchors) {
  if (anchors == nullptr || anchors->jobs.empty()) return Statistic::max;
  for (const AnchoredChoice& choice : anchors->choices) {
    for (const AnchoredCurve& curve : choice.curves) {
      if (curve.details.statistic == Statistic::max) return Statistic::max;
    }
  }
  return Statistic::mean;
}

double doublings_to(const AnchoredJob& job, const Layout& layout) {
  return std::abs(std::log2(1.0 * job.ranks / layout.ranks));
}

/// The two nearest jobs in which the forecast's algorithm was timed. None if they are unlike the
/// call in placement or in how full their nodes are, or lie farther from it than all its jobs span.
std::vector<AnchoredJob> two_jobs_near(const Forecast& forecast, const Layout& layout) {
  if (!forecast.error || !forecast.error->anchoring) return {};
  const Anchoring& anchoring = *forecast.error->anchoring;
  const AnchoredCollective& anchors = *anchoring.anchors;
  if (anchoring.site.choice >= anchors.choices.size()) return {};
  std::vector<AnchoredJob> jobs;
  for (const AnchoredCurve& curve : anchors.choices[anchoring.site.choice].curves) {
    const AnchoredJob& job = anchors.jobs[curve.job];
    if (curve.details == anchoring.site.details && job.placement == anchoring.site.placement)
      jobs.push_back(job);
  }
  if (jobs.size() < 2) return {};
  std::ranges::stable_sort(jobs, {},
                           [&](const AnchoredJob& job) { return doublings_to(job, layout); });
  const auto [smallest, largest] = std::ranges::minmax(jobs, {}, &AnchoredJob::ranks);
  if (doublings_to(jobs[0], layout) > std::log2(1.0 * largest.ranks / smallest.ranks)) return {};
  jobs.resize(2);
  const auto [least, most] = std::minmax(jobs[0].ranks_per_node, jobs[1].ranks_per_node);
  if (layout.ranks_per_node < least || layout.ranks_per_node > most) return {};
  return jobs;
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
  if (!machine.evidence.anchors) return named;
  const Library measured = library_of(machine);
  return machine.library.empty() || !knows_default(measured, Collective::allreduce) ? measured
                                                                                    : named;
}

bool was_timed(const Forecaster& forecaster, const Problem& problem, const Choice& choice) {
  const Problem governed = as_governed(forecaster.machine(), problem);
  return forecaster.timed().of(governed, forecaster.timed().resolved(governed, choice)) !=
             nullptr ||
         std::ranges::count(forecaster.timed().twins(problem.collective), choice,
                            &std::pair<Choice, Choice>::second) > 0;
}

Judge::Judge(const Forecaster& forecaster, const Problem& problem, const SelectOptions& options)
    : forecaster_(forecaster),
      named_(problem),
      problem_(as_governed(forecaster.machine(), problem)),
      statistic_(timed_statistic(forecaster.timed().of(problem.collective))),
      least_gain_(options.least_gain),
      adjustment_(options.adjustment),
      default_(price({}, {})) {}

std::optional<Judge::Priced> Judge::price(const Choice& wanted, const Effort& effort) const {
  const std::optional<PricedCall> call = forecaster_.price(problem_, wanted, effort);
  if (!call) return std::nullopt;
  const auto forecast = [&](Statistic statistic) {
    Forecast result = forecaster_.forecast(*call, statistic);
    if (adjustment_) result.time_us *= adjustment_(problem_, call->choice);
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
  const double margin = std::log1p(least_gain_.value_or(prior::least_useful_gain));
  const double doubt = least_gain_ ? 0 : prior::caution * result.gain.deviation;
  // Beyond the timings, the best of many forecasts is more often flattered than its interval says.
  result.merit = std::log(result.gain.value) -
                 (result.basis <= Basis::between ? std::max(margin, doubt) : margin + doubt);
  if (const double expected = std::log(result.gain.value) - margin;
      !least_gain_ && expected > std::max(0.0, result.merit))
    result.merit =
        std::max(result.merit, std::min(expected, merit_by_record(choice, priced->deciding)));
  // Most ranks may leave a call early while one is held up, and the program waits for that one.
  if (statistic_ == Statistic::mean) {
    const Ratio slowest = ratio_of(default_->slowest, priced->slowest);
    result.merit = std::min(result.merit, std::log(slowest.value));
  }
  return result;
}

/// Two forecasts can each be doubtful while the gain is not: a default that stalls now and then is
/// hard to forecast, and still loses in every job that was timed.
double Judge::merit_by_record(const Choice& choice, const Forecast& forecast) const {
  const std::vector<AnchoredJob> jobs = two_jobs_near(forecast, problem_.layout);
  if (jobs.empty() || problem_.gpus || problem_.layout.groups > 1) return -never_us;
  double least_gain = never_us;
  for (const AnchoredJob& job : jobs) {
    Problem timed = named_;
    timed.layout.ranks = job.ranks;
    timed.layout.ranks_per_node = job.ranks_per_node;
    timed.layout.ranks_per_socket = std::min(timed.layout.ranks_per_socket, job.ranks_per_node);
    if (timed.root >= job.ranks) return -never_us;
    const Judge there(forecaster_, timed, {.adjustment = adjustment_});
    const std::optional<Priced> chosen = there.price(choice, {});
    if (!chosen || !there.default_ ||
        std::max(chosen->deciding.basis, there.default_->deciding.basis) > Basis::between)
      return -never_us;
    least_gain = std::min(least_gain, ratio_of(there.default_->deciding, chosen->deciding).value);
  }
  const double deviation = std::numbers::sqrt2 * prior::another_launch +
                           prior::gain_by_doubling * doublings_to(jobs[0], problem_.layout);
  return std::log(least_gain / (1 + prior::least_useful_gain)) - prior::caution * deviation;
}

Judgement Judge::best(const Expressible& expressible, const Premises& granted) const {
  Judgement best = of({});
  for (const Choice& choice : candidates_for(forecaster_, named_, expressible, granted)) {
    if (choice.is_default() || !runs_as_chosen(forecaster_, named_, choice) ||
        rough_us(choice) > prior::hopeless_factor * best.default_us * std::exp(-best.merit))
      continue;
    if (Judgement judgement = of(choice); judgement.merit > best.merit) best = std::move(judgement);
  }
  return best;
}

}  // namespace collcast
