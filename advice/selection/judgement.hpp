#pragma once

#include "advice/selection/candidates.hpp"

namespace collcast {

/// A choice set against the library's default, for one call.
struct Judgement {
  Choice choice;
  double time_us = never_us;  ///< Infinite if it is too costly to price.
  double default_us = never_us;
  Ratio gain;  ///< The default's time over the choice's.
  /// The logarithm of the gain, less what doubt and the trouble of a change take off it.
  double merit = -never_us;
  Basis basis = Basis::physics;  ///< The weaker of the two forecasts'.

  [[nodiscard]] bool is_likely_win() const { return merit > 0; }
  /// What the gain rests on, in words.
  [[nodiscard]] std::string evidence() const;
};

/// Decides, for one call, whether to leave the default. `select`, `audit`, `whatif` and `tune` all
/// ask it, and its times are those of `predict`.
class Judge {
 public:
  /// Of `options` it reads `least_gain` and `adjustment`.
  Judge(const Forecaster& forecaster, const Problem& problem, const SelectOptions& options = {});

  [[nodiscard]] Judgement of(const Choice& choice) const;
  /// The likely win of most merit among `candidates_for`, or else the default.
  [[nodiscard]] Judgement best(const Expressible& expressible, const Premises& granted = {}) const;
  /// A quick time, good enough only to pass over a choice that is far behind.
  [[nodiscard]] double rough_us(const Choice& choice) const;

 private:
  /// A call's forecast in the statistic that decides, and in its slowest rank's time.
  struct Priced {
    Forecast deciding;
    Forecast slowest;
  };
  [[nodiscard]] std::optional<Priced> price(const Choice& choice, const Effort& effort) const;
  /// What `choice` gained in the nearest jobs that were timed, less what may be lost from there.
  [[nodiscard]] double merit_by_record(const Choice& choice, const Forecast& forecast) const;

  const Forecaster& forecaster_;
  Problem named_;    ///< As it was given: its library decides what may be named.
  Problem problem_;  ///< With the library that is governed.
  Statistic statistic_;
  std::optional<double> least_gain_;
  std::function<double(const Problem&, const Choice&)> adjustment_;
  std::optional<Priced> default_;
};

/// The library whose calls a table for `named` will really govern. Where the machine's timings are
/// of a library that we have no rules for, it is that one: its default is what a rule must beat.
Library governed_library(const Machine& machine, const Library& named);

/// Whether the machine has timings of the choice, at any size and scale.
bool was_timed(const Forecaster& forecaster, const Problem& problem, const Choice& choice);

}  // namespace collcast
