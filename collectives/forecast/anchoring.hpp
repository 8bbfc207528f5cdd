#pragma once

#include "collectives/algorithms/choice.hpp"
#include "collectives/forecast/basis.hpp"
#include "collectives/forecast/own_curve.hpp"
#include "collectives/forecast/residual_kernel.hpp"
#include "models/machine.hpp"

// What the timings nearest to a call say of the physics' error there.
namespace collcast {

/// Smaller messages all cost about the same.
constexpr Bytes latency_bound_bytes = 64;

/// What an algorithm takes when it is given no fan-out.
constexpr int usual_fanout = 4;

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
  CurveReading own;         ///< Of this very choice and job, if they were timed.
  /// Past the largest size timed on the machine: the time if a byte costs what it did there.
  std::optional<double> proportional_us;
  Basis basis = Basis::physics;
  Distance beyond;  ///< The timings of this choice or its schedule, else of the collective.
};

/// Null if the machine has no timings of the collective.
const AnchoredCollective* anchors_of(const Machine& machine, Collective collective);

/// The timings of exactly this choice, if they are of the library that `problem` names.
const AnchoredChoice* timings_of(const Machine& machine, const Problem& problem,
                                 const Choice& choice);

/// Jobs that cannot differ have one spelling: on one node, or with a rank on each, placement is
/// moot.
AnchoredJob job_of(const Layout& layout);

/// Libraries choose an algorithm by one rank's vector, or by all ranks' blocks together.
bool is_chosen_by_total(Collective collective);
Bytes deciding_bytes(const Problem& problem);

/// For a choice that has stand-ins: the name of the one for this call, and its schedule.
const std::string& stand_in_for(const Problem& problem, const AnchoredChoice& choice);
Schedule stand_in_schedule(Problem problem, const AnchoredChoice& choice);

/// The name by which anchors know what runs when the library is asked for `choice`.
std::string schedule_label(const Schedule& schedule, const AnchoredChoice* choice);

/// `problem` is the call as it was asked for. Nothing if its collective was not timed.
std::optional<Anchoring> anchor(const Machine& machine, const Problem& problem,
                                const Choice& choice, const Schedule& schedule,
                                Statistic statistic);

/// The covariance of what remains after two corrections from the same anchors.
double error_covariance(const Anchoring& one, const Anchoring& other);

}  // namespace collcast
