#include "fit/refinement/calibration.hpp"

#include <fmt/format.h>

#include <numbers>

#include "collectives/forecast/parallel.hpp"
#include "fit/messages/first_estimate.hpp"
#include "fit/refinement/offload_limits.hpp"
#include "fit/refinement/stand_ins.hpp"
#include "fit/sample.hpp"
#include "models/parameter.hpp"

namespace collcast {
namespace {

/// Searches run on so many timings of each collective; the last fit has a larger one.
constexpr std::size_t search_sample = 48;
/// With this many timings of known algorithms, they alone decide the physics.
constexpr std::ptrdiff_t enough_known = 12;
/// The physics has about a hundred settings. More timings than this leave them where they are, and
/// the anchors take in all.
constexpr std::size_t refinement_sample = 1000;

/// What each unknown default is taken to run while the physics is fitted.
using Defaults = std::map<Collective, std::vector<StandIn>>;

/// The timings that decide the physics.
struct FittedTimings {
  std::vector<Observation> observations;
  Defaults defaults;

  [[nodiscard]] std::size_t collectives() const {
    std::set<Collective> timed;
    for (const Observation& each : observations) timed.insert(each.problem.collective);
    return timed.size();
  }

  [[nodiscard]] std::vector<Target> targets(const Machine& machine, std::size_t most) const {
    const Forecaster forecaster(machine);
    std::vector<Target> targets;
    for (const Observation& each : sample_of(observations, most)) {
      Schedule& schedule = targets.emplace_back(Target{each}).schedule;
      const Problem& problem = each.problem;
      if (each.is_opaque && problem.commutes() && !problem.gpus) {
        schedule = stand_in_schedule(problem, defaults.at(problem.collective));
      } else if (!each.level) {
        schedule =
            forecaster.what_runs(problem, resolve_choice(problem, each.row.algorithm)).schedule;
      }
    }
    return targets;
  }
};

Refinement refine_on_sample(const Machine& start, Model model, const FittedTimings& fitted) {
  return refine(start, model, fitted.targets(start, search_sample * fitted.collectives()),
                Thoroughness::rough);
}

/// Alternates between fitting the physics and choosing the algorithms, from several starts.
Defaults search_defaults(const Machine& start, const std::vector<Observation>& observations) {
  std::map<Collective, Timings> opaque;
  bool shares_nodes = false;
  for (const Observation& each : observations) {
    if (!each.is_opaque) continue;
    opaque[each.problem.collective].push_back(&each);
    shares_nodes |= each.problem.layout.ranks_per_node > 1 &&
                    find_algorithm(each.problem.collective, "two_level") != nullptr;
  }
  const auto defaults_on = [&](const Machine& machine, Thoroughness thoroughness) {
    Defaults defaults;
    for (const auto& [collective, timings] : opaque)
      defaults[collective] =
          find_stand_ins(machine, timings, usual_defaults(machine, timings), thoroughness);
    return defaults;
  };
  constexpr std::array long_from_bytes = {4 * kibibyte, 256 * kibibyte};
  std::vector<Refinement> outcomes(long_from_bytes.size() * (shares_nodes ? 3 : 1));
  parallel_for(outcomes.size(), [&](std::size_t index) {
    FittedTimings fitted{observations};
    for (const auto& each : opaque) {
      fitted.defaults[each.first] =
          textbook_default(each.first, long_from_bytes.at(index % 2), static_cast<int>(index / 2));
    }
    fitted.defaults =
        defaults_on(refine_on_sample(start, Model::sendrecv, fitted).machine, Thoroughness::rough);
    outcomes[index] = refine_on_sample(start, Model::sendrecv, fitted);
  });
  return defaults_on(std::ranges::min_element(outcomes, {}, &Refinement::cost)->machine,
                     Thoroughness::rough);
}

/// Tries the limits that libraries use, at each level where it is assumed and not visible in a
/// ping-pong.
void search_eager_limits(Machine& start, const FittedTimings& fitted) {
  Refinement best = refine_on_sample(start, Model::sendrecv, fitted);
  for (std::size_t level = 0; level < start.levels.size(); ++level) {
    const Parameter one_way{Parameter::Kind::one_way, start.levels[level].name};
    if (!start.provenance.is_assumed(one_way.name()) || !best.deviations.contains(one_way.name()))
      continue;
    constexpr std::array limits = {kibibyte, 64 * kibibyte};
    std::array<Machine, limits.size()> trials;
    std::array<Refinement, limits.size()> outcomes;
    parallel_for(limits.size(), [&](std::size_t index) {
      trials.at(index) = start;
      assume_eager_limit(trials.at(index), level, limits.at(index));
      outcomes.at(index) = refine_on_sample(trials.at(index), Model::sendrecv, fitted);
    });
    for (std::size_t index = 0; index < limits.size(); ++index) {
      constexpr double least_gain = 0.05;
      if (outcomes.at(index).cost > (1 - least_gain) * best.cost) continue;
      best = outcomes.at(index);
      start = trials.at(index);
      start.provenance[Parameter{Parameter::Kind::eager_limit, one_way.level}.name()] = {
          Origin::assumed, "the usual limit that suits the collectives best", 0};
    }
  }
}

void record_refinement(Machine& machine, const Refinement& refinement) {
  // Errors in parameters that were fitted together cancel, so one that the timings load is as good
  // as known.
  constexpr double loaded_share = 0.25;
  constexpr double loaded_deviation = 0.05;
  for (const auto& [parameter, deviations] : refinement.deviations) {
    const Provenance* const before = machine.provenance.of(parameter);
    Provenance after = before == nullptr ? Provenance{} : *before;
    const auto share = refinement.shares.find(parameter);
    const bool is_loaded = share != refinement.shares.end() && share->second >= loaded_share;
    if (after.origin != Origin::fitted && is_loaded && deviations.second < deviations.first / 2) {
      after = {Origin::fitted, "timings of collectives", deviations.second};
    }
    after.uncertainty = std::min(
        {after.uncertainty, deviations.second, is_loaded ? loaded_deviation : after.uncertainty});
    machine.provenance[parameter] = after;
  }
}

void refine_classic_models(Machine& machine, const FittedTimings& fitted,
                           const Refinement& refinement, bool one_line) {
  for (Level& level : machine.levels) {
    if (!one_line &&
        refinement.deviations.contains(Parameter{Parameter::Kind::one_way, level.name}.name()))
      derive_classic_models(level, level.sendrecv.value().one_way, false);
  }
  for (const Model model : {Model::alpha_beta, Model::loggp})
    machine = refine_on_sample(machine, model, fitted).machine;
}

}  // namespace

std::pair<std::vector<Target>, Refinement> fit_collectives(
    const std::vector<Observation>& observations, const FitOptions& options, FitResult& result) {
  FittedTimings fitted;
  std::ranges::remove_copy_if(observations, std::back_inserter(fitted.observations),
                              &Observation::is_opaque);
  if (fitted.observations.size() < observations.size() &&
      std::ranges::count_if(fitted.observations,
                            [](const Observation& each) { return !each.level; }) < enough_known)
    fitted.observations = observations;

  Machine start = result.machine;
  open_up_switches(start, fitted.observations);
  if (std::ranges::any_of(fitted.observations, &Observation::is_opaque)) {
    options.progress("inferring what the default runs");
    fitted.defaults = search_defaults(start, observations);
  }
  options.progress("searching for eager limits");
  search_eager_limits(start, fitted);
  options.progress("refining the physics");
  std::vector<Target> targets = fitted.targets(start, refinement_sample);
  Refinement refinement = refine(start, Model::sendrecv, targets, Thoroughness::full);
  Machine& machine = result.machine = refinement.machine;
  record_refinement(machine, refinement);
  options.progress("refining α+nβ and LogGP");
  refine_classic_models(machine, fitted, refinement, options.segments == 1);
  return {std::move(targets), std::move(refinement)};
}

}  // namespace collcast
