#pragma once

#include <limits>

#include "collectives/forecast/predict.hpp"
#include "collectives/forecast/what_runs.hpp"
#include "collectives/timing/timing.hpp"

namespace collcast {

constexpr double never_us = std::numeric_limits<double>::infinity();

struct Assessment;

/// A call as the physics prices it, before the evidence has its say.
struct PricedCall {
  Problem problem;
  Choice choice;  ///< Resolved.
  WhatRuns runs;
  Timing timing;
  Effort effort;
};

/// The one place where physics and evidence meet. Every command's times come from here:
///
///   time = anchored forecast on the machine as timed × physics(now) ÷ physics(as timed)
///
/// and never below the physical floor. The machine must outlive this.
class Forecaster {
 public:
  /// With no model, takes the machine's best. Throws if the machine lacks the one asked for.
  explicit Forecaster(const Machine& machine, std::optional<Model> model = std::nullopt);
  Forecaster(Machine&&, std::optional<Model> = std::nullopt) = delete;

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] Model model() const { return model_; }
  [[nodiscard]] const TimedChoices& timed() const { return timed_; }

  [[nodiscard]] Problem problem_for(const Request& request) const;
  [[nodiscard]] WhatRuns what_runs(const Problem& problem, const Choice& choice) const;

  /// Nothing if the call is too costly to price.
  [[nodiscard]] std::optional<Forecast> forecast(const Problem& problem, const Choice& choice,
                                                 Statistic statistic = Statistic::max,
                                                 const Effort& effort = {}) const;
  /// The slowest rank's time; `never_us` if the call is too costly to price.
  [[nodiscard]] double time_us(const Problem& problem, const Choice& choice) const;

  /// The two halves of `forecast`, for a caller that wants both statistics or has its own schedule.
  [[nodiscard]] std::optional<PricedCall> price(const Problem& problem, const Choice& choice,
                                                const Effort& effort = {}) const;
  [[nodiscard]] Forecast forecast(const PricedCall& call, Statistic statistic) const;

 private:
  /// The physics with its correction, held to the floor.
  [[nodiscard]] double corrected_us(const PricedCall& call, const Choice& choice,
                                    const Assessment& assessment, Statistic statistic) const;
  /// Nothing if the machine is as it was, or could not have run the call then.
  [[nodiscard]] std::optional<PricedCall> as_timed(const PricedCall& call,
                                                   const Choice& choice) const;

  const Machine& machine_;
  Model model_;
  TimedChoices timed_;
  const Physics* timed_physics_ = nullptr;  ///< Null if the machine is still as it was timed.
};

/// The library that the machine was measured with, or Open MPI 4.1 if that is unknown.
Library library_of(const Machine& machine);

/// A request's call and options, with what it leaves open taken from the machine.
Problem problem_for(const Machine& machine, const Request& request);

/// Whether the library has the algorithm, or it is one that no table names.
bool library_can_run(const Choice& choice, const Library& library);

/// The level that a lone message is priced at: the farthest that was not assumed.
std::size_t farthest_known_level(const Physics& physics);

/// The warning for forecasts whose method is `estimate`.
std::string estimate_warning(const std::vector<std::string>& algorithms);

}  // namespace collcast
