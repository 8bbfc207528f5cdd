#pragma once

#include "collectives/forecast/forecaster.hpp"
#include "models/profile.hpp"

// Splits a profiled run into what a network can change and what it cannot.
namespace collcast {

/// A machine, with the library and model that are asked of it.
struct Setting {
  const Machine& machine;
  const Request& job;
};

struct CallPart {
  double weight = 0;  ///< Seconds of the run for each microsecond that one call takes.
  double waiting_s = 0;
  /// The part that can change may be as little and as much as these multiples of what is taken.
  double scale_low = 1;
  double scale_high = 1;
};

/// One call's time before a change, and that over its time after.
struct CallChange {
  double before_us = 0;
  Ratio gain;
};

struct RunParts {
  double fixed_s = 0;               ///< Computing, waiting, and calls that have no model.
  double unpriced_s = 0;            ///< The part of that in such calls, if they use the network.
  double start_and_files_s = 0;     ///< The part in the others.
  bool may_overlap = false;         ///< Non-blocking calls may hide communication behind computing.
  double profiled_s = 0;            ///< The whole run, as it was measured.
  const Machine* origin = nullptr;  ///< Where, if that is known.
  std::vector<CallPart> calls;      ///< For each of the profile's entries.
  bool is_believed = true;  ///< The weights come from the profile's times, not from its counts.
  std::vector<std::string> assumed;

  /// The 90% interval of the whole run's speed-up, given a change for each of `calls`.
  [[nodiscard]] std::pair<double, double> speedup_interval(
      const std::vector<CallChange>& changes) const;
};

/// The entry's own datatype and operation replace the job's, and the profile's library is used if
/// neither the job nor the machine names one.
Problem problem_of_entry(const Machine& machine, const Profile& profile, const ProfileEntry& entry,
                         Request job);

/// For a profile that is known to be from `origin`.
RunParts split_run_on(const Profile& profile, const Setting& origin);

/// Believes the profile's times if it can be from one of `candidates`, the likeliest first, and
/// otherwise only its counts of calls.
RunParts split_run(const Profile& profile, const std::vector<Setting>& candidates);

}  // namespace collcast
