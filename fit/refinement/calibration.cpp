#include "fit/refinement/calibration.hpp"

#include <fmt/core.h>

#include <numbers>

#include "collectives/forecast/parallel.hpp"
#include "fit/messages/first_estimate.hpp"
#include "fit/refinement/default_inference.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// Searches run on a sample of the timings; only the last fit sees them all.
constexpr std::size_t search_sample = 300;
/// With this many timings of known algorithms, they alone decide the physics.
constexpr std::ptrdiff_t enough_known = 12;
/// A default is taken for a vendor's own algorithm if the best match is out by this much in a fifth
/// of its timings.
constexpr double worst_inferred_error = 0.3;

template <typename Item>
std::vector<Item> sample_of(const std::vector<Item>& items) {
  if (items.size() <= search_sample) return items;
  // Golden-ratio steps fall in step with no regular grid of sizes and ranks.
  std::vector<Item> sample;
  for (std::size_t part = 0; part < search_sample; ++part) {
    const double position = std::fmod(static_cast<double>(part) * std::numbers::phi, 1.0);
    sample.push_back(items[static_cast<std::size_t>(position * static_cast<double>(items.size()))]);
  }
  return sample;
}

std::vector<Target> targets_for(const Machine& machine,
                                const std::vector<Observation>& observations) {
  std::vector<Target> targets;
  targets.reserve(observations.size());
  for (const Observation& each : observations) {
    targets.push_back({each, each.level
                                 ? Schedule{}
                                 : plan_for(machine, each.problem, each.row.algorithm).schedule});
  }
  return targets;
}

Refinement refine_on_sample(const Machine& start, Model model,
                            const std::vector<Observation>& observations) {
  return refine(start, model, targets_for(start, sample_of(observations)));
}

/// Alternates between fitting the physics and choosing the algorithms, from several starts.
std::vector<InferredDefault> search_defaults(Machine start,
                                             const std::vector<Observation>& observations,
                                             const std::vector<Observation>& opaque) {
  const std::vector<std::vector<InferredDefault>> guesses = first_guesses(opaque);
  std::vector<Refinement> outcomes(guesses.size());
  parallel_for(guesses.size(), [&](std::size_t index) {
    Machine machine = start;
    machine.inferred_defaults = guesses[index];
    machine.inferred_defaults = infer_defaults(
        refine_on_sample(machine, Model::sendrecv, observations).machine, sample_of(opaque));
    outcomes[index] = refine_on_sample(machine, Model::sendrecv, observations);
  });
  return infer_defaults(std::ranges::min_element(outcomes, {}, &Refinement::cost)->machine,
                        sample_of(opaque));
}

/// Tries the limits that libraries use, at each level where it is assumed and not visible in a
/// ping-pong.
void search_eager_limits(Machine& start, const std::vector<Observation>& observations) {
  Refinement best = refine_on_sample(start, Model::sendrecv, observations);
  for (std::size_t level = 0; level < start.levels.size(); ++level) {
    const std::string name = start.levels[level].name;
    if (!start.trust.is_assumed(name + ".one_way") || !best.deviations.contains(name + ".one_way"))
      continue;
    constexpr std::array limits = {kibibyte, 64 * kibibyte};
    std::array<Machine, limits.size()> trials;
    std::array<Refinement, limits.size()> outcomes;
    parallel_for(limits.size(), [&](std::size_t index) {
      trials.at(index) = start;
      assume_eager_limit(trials.at(index), level, limits.at(index));
      outcomes.at(index) = refine_on_sample(trials.at(index), Model::sendrecv, observations);
    });
    for (std::size_t index = 0; index < limits.size(); ++index) {
      constexpr double least_gain = 0.05;
      if (outcomes.at(index).cost > (1 - least_gain) * best.cost) continue;
      best = outcomes.at(index);
      start = trials.at(index);
      start.trust.parameters[name + ".eager_limit"] = {
          Origin::assumed, "the usual limit that suits the collectives best", 0};
    }
  }
}

/// Keeps the inferred defaults that match their timings, and says which rows have none.
void infer_from_known_physics(const std::vector<Observation>& opaque, FitResult& result) {
  Machine& machine = result.machine;
  machine.inferred_defaults = infer_defaults(machine, sample_of(opaque));
  std::map<Collective, std::vector<double>> errors;
  for (const Target& target : targets_for(machine, opaque)) {
    const Measurement& row = target.observation.row;
    const std::optional<Timing> timing =
        time_target(machine, Model::sendrecv, target, rough_effort);
    errors[target.observation.problem.collective].push_back(
        timing ? relative_error(timing->time_us(row.statistic), row.time_us) : 1);
  }
  for (const auto& entry : errors) {
    if (quantile(entry.second, 0.8) <= worst_inferred_error) continue;
    std::erase_if(machine.inferred_defaults,
                  [&](const InferredDefault& each) { return each.collective == entry.first; });
    result.skipped += entry.second.size();
    result.warnings.push_back(fmt::format(
        "skipped {} rows of {} default: no algorithm that we have a schedule for matches them",
        entry.second.size(), name_of(entry.first)));
  }
}

void record_refinement(Machine& machine, const Refinement& refinement) {
  // Errors in parameters that were fitted together cancel, so one that the timings load is as good
  // as known.
  constexpr double loaded_share = 0.25;
  constexpr double loaded_deviation = 0.05;
  for (const auto& [parameter, deviations] : refinement.deviations) {
    const Provenance* const before = machine.trust.provenance_of(parameter);
    Provenance after = before == nullptr ? Provenance{} : *before;
    const auto share = refinement.shares.find(parameter);
    const bool is_loaded = share != refinement.shares.end() && share->second >= loaded_share;
    if (after.origin != Origin::fitted && is_loaded && deviations.second < deviations.first / 2) {
      after = {Origin::fitted, "timings of collectives", deviations.second};
    }
    after.uncertainty = std::min(
        {after.uncertainty, deviations.second, is_loaded ? loaded_deviation : after.uncertainty});
    machine.trust.parameters[parameter] = after;
  }
}

/// Libraries replace a forced algorithm in silence, and then its timings are far from any fit.
void warn_of_strangers(const std::vector<Target>& targets, const Refinement& refinement,
                       FitResult& result) {
  constexpr double strange_factor = 4;
  std::map<std::pair<std::string, Rank>, std::vector<double>> series;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const Observation& each = targets[index].observation;
    if (!each.level)
      series[{kind_name(each.row.kind) + " " + each.row.algorithm, each.problem.ranks()}].push_back(
          refinement.residuals[index]);
  }
  for (const auto& [call, residuals] : series) {
    if (std::abs(median(residuals)) < std::log(strange_factor)) continue;
    result.warnings.push_back(
        fmt::format("{} on {} ranks took {:.2g}× the time of its schedule; the library may have "
                    "run something else",
                    call.first, call.second, std::exp(median(residuals))));
  }
}

void refine_classic_models(Machine& machine, const std::vector<Observation>& observations,
                           const Refinement& refinement, bool one_line) {
  for (Level& level : machine.levels) {
    if (!one_line && refinement.deviations.contains(level.name + ".one_way"))
      derive_classic_models(level, level.sendrecv.value().one_way, false);
  }
  for (const Model model : {Model::alpha_beta, Model::loggp})
    machine = refine_on_sample(machine, model, observations).machine;
}

}  // namespace

std::pair<std::vector<Target>, Refinement> fit_collectives(
    const std::vector<Observation>& observations, const FitOptions& options, FitResult& result) {
  std::vector<Observation> opaque;
  std::vector<Observation> known;
  for (const Observation& each : observations) (each.is_opaque ? opaque : known).push_back(each);
  const bool physics_is_known = std::ranges::count_if(known, [](const Observation& each) {
                                  return !each.level;
                                }) >= enough_known;
  const std::vector<Observation>& used = physics_is_known ? known : observations;

  Machine start = result.machine;
  if (!opaque.empty() && !physics_is_known)
    start.inferred_defaults = search_defaults(start, observations, opaque);
  search_eager_limits(start, used);
  std::vector<Target> targets = targets_for(start, used);
  Refinement refinement = refine(start, Model::sendrecv, targets);
  Machine& machine = result.machine = refinement.machine;
  record_refinement(machine, refinement);
  warn_of_strangers(targets, refinement, result);
  machine.trust.calibrations = calibrate_algorithms(targets, refinement);
  refine_classic_models(machine, used, refinement, options.segments == 1);
  if (!opaque.empty() && physics_is_known) infer_from_known_physics(opaque, result);
  return {std::move(targets), std::move(refinement)};
}

}  // namespace collcast
