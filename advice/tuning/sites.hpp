#pragma once

#include "advice/selection/candidates.hpp"
#include "advice/tuning/tune.hpp"

namespace collcast {

/// Forecasts the calls of one launch. It refers to its arguments, and so follows a refit.
struct TrialPricer {
  const Machine& machine;
  const SelectOptions& selection;

  [[nodiscard]] Problem problem_of(const TrialCall& call) const;
  [[nodiscard]] Forecaster with_sendrecv() const { return Forecaster(machine, Model::sendrecv); }
  [[nodiscard]] double forecast_us(const TrialCall& call) const;
  /// The time that the probe spends on one sample of it.
  [[nodiscard]] double sample_s(const TrialCall& call) const;
};

/// The row of `timed` for this call and layout, the last if there are several; null if none.
const Measurement* row_for(const MeasurementSet& timed, const TrialCall& call);

/// Calls of about one size, which one timing stands for.
struct TrialSite {
  TrialCall call;
  Bytes first_bytes = 0;
  Bytes last_bytes = 0;
  double network_s = 0;  ///< Of a program's run, after the last rank came. 0 without a program.
};

/// Each of `collectives` on each rank count, at sizes that fall from the largest by factors of 4.
std::vector<TrialSite> grid_sites(const SelectOptions& selection,
                                  const std::vector<Collective>& collectives);

/// The profile's calls that the launch can repeat, by collective, ranks and size.
std::vector<TrialSite> profile_sites(const Profile& profile, const TrialPricer& pricer,
                                     std::vector<std::string>& warnings);

}  // namespace collcast
