#include "fit/refinement/calibration.hpp"

#include <fmt/format.h>

#include <numbers>

#include "collectives/forecast/parallel.hpp"
#include "fit/messages/first_estimate.hpp"
#include "fit/refinement/default_inference.hpp"
#include "fit/refinement/switches.hpp"
#include "fit/sample.hpp"

namespace collcast {
namespace {

/// Searches run on a sample of the timings; the last fit has a larger one.
constexpr std::size_t search_sample = 300;
/// With this many timings of known algorithms, they alone decide the physics.
constexpr std::ptrdiff_t enough_known = 12;
/// The physics has about a hundred settings. More timings than this leave them where they are, and
/// the anchors take in all.
constexpr std::size_t refinement_sample = 1000;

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
  return refine(start, model, targets_for(start, sample_of(observations, search_sample)));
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
    machine.inferred_defaults =
        infer_defaults(refine_on_sample(machine, Model::sendrecv, observations).machine,
                       sample_of(opaque, search_sample));
    outcomes[index] = refine_on_sample(machine, Model::sendrecv, observations);
  });
  return infer_defaults(std::ranges::min_element(outcomes, {}, &Refinement::cost)->machine,
                        sample_of(opaque, search_sample));
}

/// Tries the limits that libraries use, at each level where it is assumed and not visible in a
/// ping-pong.
void search_eager_limits(Machine& start, const std::vector<Observation>& observations) {
  Refinement best = refine_on_sample(start, Model::sendrecv, observations);
  for (std::size_t level = 0; level < start.levels.size(); ++level) {
    const Parameter one_way{Parameter::Kind::one_way, start.levels[level].name};
    if (!start.trust.is_assumed(one_way) || !best.deviations.contains(one_way.name())) continue;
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
      start.trust.record({Parameter::Kind::eager_limit, one_way.level},
                         {Origin::assumed, "the usual limit that suits the collectives best", 0});
    }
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

void refine_classic_models(Machine& machine, const std::vector<Observation>& observations,
                           const Refinement& refinement, bool one_line) {
  for (Level& level : machine.levels) {
    if (!one_line &&
        refinement.deviations.contains(Parameter{Parameter::Kind::one_way, level.name}.name()))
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
  open_up_switches(start, used);
  if (!opaque.empty() && !physics_is_known) {
    options.progress("inferring what the default runs");
    start.inferred_defaults = search_defaults(start, observations, opaque);
  }
  options.progress("searching for eager limits");
  search_eager_limits(start, used);
  options.progress("refining the physics");
  std::vector<Target> targets = targets_for(start, sample_of(used, refinement_sample));
  Refinement refinement = refine(start, Model::sendrecv, targets);
  Machine& machine = result.machine = refinement.machine;
  record_refinement(machine, refinement);
  options.progress("refining α+nβ and LogGP");
  refine_classic_models(machine, used, refinement, options.segments == 1);
  if (!opaque.empty() && physics_is_known)
    machine.inferred_defaults = infer_defaults(machine, sample_of(opaque, search_sample));
  return {std::move(targets), std::move(refinement)};
}

}  // namespace collcast
