#pragma once

#include "collectives/forecast/forecast.hpp"
#include "collectives/forecast/own_curve.hpp"
#include "collectives/forecast/residual_kernel.hpp"
#include "collectives/forecast/what_runs.hpp"

// What the timings nearest to a call say of the physics' error there.
namespace collcast {

/// Doublings by which a call lies outside some timings.
struct Distance {
  double size = 0;
  double nodes = 0;
  double ranks_per_node = 0;
};

/// A weighted sum of the residuals of nearby timings: a Gaussian process's mean, given those.
struct Anchoring {
  const AnchoredCollective* anchors = nullptr;
  Site site;
  std::vector<Site> neighbours;
  std::vector<double> weights;
  double log_correction = 0;
  double variance = 0;
  double largest_miss = 0;  ///< Of the corrected physics, among neighbours that have a schedule.
  /// The largest residual among the neighbours that are of this very choice, if any is.
  std::optional<double> slowest_own_log_ratio;
  CurveReading own;  ///< Of this very choice and job, if they were timed.
  /// Past the largest size timed on the machine: the time if a byte costs what it did there.
  std::optional<double> proportional_us;
  Basis basis = Basis::physics;
  Distance beyond;  ///< The timings of this choice or its schedule, else of the collective.
};

/// Jobs that cannot differ have one spelling: on one node, or with a rank on each, placement is
/// moot.
AnchoredJob job_of(const Layout& layout);

/// `problem` is the call as it was asked for, and `schedule` what runs for `choice`. Nothing if its
/// collective was not timed.
std::optional<Anchoring> anchor(const TimedChoices& choices, const Problem& problem,
                                const Choice& choice, const Schedule& schedule, Statistic statistic,
                                Bytes largest_timed_bytes);

/// The covariance of what remains after two corrections from the same anchors.
double error_covariance(const Anchoring& one, const Anchoring& other);

}  // namespace collcast
