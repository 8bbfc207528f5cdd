#pragma once

#include <limits>

#include "advice/selection/select.hpp"
#include "fit/fit.hpp"
#include "models/profile.hpp"

namespace collcast {

/// One call of the real library.
struct TrialCall {
  Collective collective = Collective::allreduce;
  Rank ranks = 2;
  Bytes bytes = 0;
  Choice choice;
  Rank ranks_per_node = 0;  ///< 0: the launch's first `ranks`, wherever they are.

  auto operator<=>(const TrialCall&) const = default;
};

TrialCall call_of(const Measurement& row);

/// How `tune` reaches the machine. Each function may spend `budget_s`, and may leave calls untimed.
struct Bench {
  std::function<MeasurementSet(const std::vector<TrialCall>&, double budget_s)> time_forced;
  /// Times the library's own choice with the table loaded or, if that is null, in the user's
  /// untouched launch. Each call must be a fresh launch.
  std::function<MeasurementSet(const std::vector<TrialCall>&, const SelectionTable*,
                               double budget_s)>
      time_launch;
  std::function<double()> seconds_left;
  std::function<void(const std::string&)> report_progress;
  /// For `tune_for`, if there is a program: its seconds with the table or, if that is null,
  /// untouched. Nothing if it failed under the table.
  std::function<std::optional<double>(const SelectionTable*)> run_program;
  std::function<int()> runs_left = [] {
    return std::numeric_limits<int>::max();
  };                     ///< Of the program.
  double program_s = 0;  ///< About how long that takes.
  /// If it can be profiled: its profile under the table, or nothing if it failed.
  std::function<std::optional<Profile>(const SelectionTable&)> profile_program;
  /// Loading a table turns off a component, such as hcoll, that serves other collectives too.
  bool table_disturbs_all = false;
};

/// Untouched time over tuned time, with an interval of at least 90%.
struct MeasuredGain {
  double ratio = 1;
  double low = 1;
  double high = 1;

  bool operator==(const MeasuredGain&) const = default;
};

struct VerifiedCall {
  TrialCall call;
  double untouched_us = 0;
  double tuned_us = 0;
  bool is_reverted = false;      ///< Its rule did not win, and the default has its place.
  bool is_within_noise = false;  ///< The interval of the gain includes 1.
  MeasuredGain gain;
  int launches = 0;  ///< With and without the table, together.
};

/// The user's program, run in turns without and with the rules that had won.
struct ProgramTrial {
  int runs = 0;  ///< Of both kinds. With none, both times are `Bench::program_s`.
  double default_s = 0;
  double tuned_s = 0;
  std::optional<MeasuredGain> speedup;  ///< Nothing if the runs were too few.
  /// What would tell, if the runs showed neither a gain nor that there is none worth having.
  std::string to_decide;
};

struct Tuning {
  Machine machine;
  SelectionTable table;
  std::size_t candidates = 0;  ///< That an exhaustive sweep of the same sizes would time.
  std::size_t timed = 0;
  std::vector<VerifiedCall> verified;
  /// Geometric mean over the calls of `verified` that had a rule, with 1 for those reverted.
  std::optional<double> measured_gain;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
  double measured_gain_low = 1;
  double measured_gain_high = 1;
  std::optional<ProgramTrial> program;
  /// Where `table` changes nothing only because the timings could not tell: the rules that may yet
  /// gain, and what would decide it.
  SelectionTable unproved;
  std::string to_decide;

  /// No gain was shown, so the table changes nothing.
  [[nodiscard]] bool keeps_default() const { return table.blocks.empty(); }
  [[nodiscard]] bool is_inconclusive() const { return !unproved.blocks.empty(); }
};

/// Fits `probed`, times only the candidates that the model cannot separate, refits, selects, and
/// keeps the rules that win in fresh launches of the real library.
Tuning tune(MeasurementSet probed, const FitOptions& fitting, SelectOptions selection,
            const Bench& bench);

/// The same for the calls of one program, each by its time. Of `selection`'s ranks the largest is
/// taken as the launch's, and its sizes are not used.
Tuning tune_for(const Profile& profile, MeasurementSet probed, const FitOptions& fitting,
                SelectOptions selection, const Bench& bench);

}  // namespace collcast
