#pragma once

#include <set>

#include "advice/tuning/proposal.hpp"

// Finds rules worth checking. Nothing that is timed here is reported as a gain.
namespace collcast {

/// All that has been timed so far, and the machine in `result` that is fitted to it.
class Survey {
 public:
  Survey(MeasurementSet probed, const FitOptions& fitting, const Bench& bench, Tuning& result);

  /// Times each call with its choice forced, and returns the rows.
  MeasurementSet time(const std::vector<TrialCall>& calls, double budget_s);
  void refit();

  [[nodiscard]] const MeasurementSet& measurements() const { return measurements_; }
  [[nodiscard]] const Bench& bench() const { return bench_; }
  /// Counts calls that an exhaustive sweep would time.
  void count_candidates(std::size_t more) { result_.candidates += more; }

 private:
  MeasurementSet measurements_;
  const FitOptions& fitting_;
  const Bench& bench_;
  Tuning& result_;
  std::set<TrialCall> timed_;
};

struct Entrant {
  TrialCall call;
  double forecast_us = 0;
  double priority = 0;  ///< The lowest is timed first.
};

/// Every choice that a rule could name for the call and that would run as itself, the default among
/// them, fastest first.
std::vector<Entrant> ranked_choices(TrialCall call, const TrialPricer& pricer);

/// As many as can be sampled in the time.
std::vector<TrialCall> affordable_calls(std::vector<Entrant> wanted, const TrialPricer& pricer,
                                        double budget_s);

/// For all sizes: times what the model cannot separate at `sites`, and selects with the model.
std::vector<Proposal> propose_for_every_size(const std::vector<TrialSite>& sites,
                                             const TrialPricer& pricer, Survey& survey,
                                             double budget_s);

/// For a program: races the algorithms at the sites that take its time.
std::vector<Proposal> propose_for_sites(const std::vector<TrialSite>& sites,
                                        const TrialPricer& pricer, Survey& survey, double budget_s);

/// By what factor the sites' calls are forecast to gain more if a premise were assumed too, for
/// each that would admit more algorithms. A site counts by its time, if it has one.
std::map<Premise, double> further_gains(const std::vector<TrialSite>& sites,
                                        const TrialPricer& pricer);

}  // namespace collcast
