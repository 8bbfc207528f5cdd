#pragma once

#include "collectives/selection/select.hpp"
#include "fit/fit.hpp"

namespace collcast {

/// One call of the real library.
struct TrialCall {
  Collective collective = Collective::allreduce;
  Rank ranks = 2;
  Bytes bytes = 0;
  Choice choice;

  auto operator<=>(const TrialCall&) const = default;
};

TrialCall call_of(const Measurement& row);

/// How `tune` reaches the machine. Each function may spend `budget_s`, and may leave calls untimed.
struct Bench {
  std::function<MeasurementSet(const std::vector<TrialCall>&, double budget_s)> time_forced;
  /// Times the library's own choice with the table loaded or, if that is null, in the user's
  /// untouched launch.
  std::function<MeasurementSet(const std::vector<TrialCall>&, const SelectionTable*,
                               double budget_s)>
      time_launch;
  std::function<double()> seconds_left;
  std::function<void(const std::string&)> report_progress;
};

struct VerifiedCall {
  TrialCall call;
  double untouched_us = 0;
  double tuned_us = 0;
  bool is_reverted = false;      ///< Its rule was slower, and has been replaced by the default.
  bool is_within_noise = false;  ///< The two times differ by less than either varies.
};

struct Tuning {
  Machine machine;
  SelectionTable table;
  std::size_t candidates = 0;  ///< That an exhaustive sweep of the same sizes would time.
  std::size_t timed = 0;
  std::vector<VerifiedCall> verified;
  std::optional<double> measured_gain;  ///< Geometric mean over `verified`.
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

/// Fits `probed`, times only the candidates that the model cannot separate, refits, selects, and
/// checks the table in the real library.
Tuning tune(MeasurementSet probed, const FitOptions& fitting, SelectOptions selection,
            const Bench& bench);

}  // namespace collcast
