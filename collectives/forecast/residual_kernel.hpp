#pragma once

#include "models/anchors.hpp"

// How alike the physics' errors are for two calls of one collective.
namespace collcast {

/// Where a call lies, in the terms that the covariance uses.
struct Site {
  // Each of these falls by e over the distance at which errors stop being alike, so that the
  // likeness of two calls is the lesser over the greater.
  double size_mark = 1;
  double nodes_mark = 1;
  double crowding_mark = 1;

  double trend = 0;  ///< Doublings of the ranks from the middle of those timed.
  Rank ranks = 2;
  Rank ranks_per_node = 1;
  Placement placement = Placement::block;
  CallDetails details;
  Bytes bytes = 0;
  std::size_t choice = 0;    ///< Equal only for the same algorithm and options.
  std::size_t schedule = 0;  ///< Equal only where the same schedule runs.
  bool is_stand_in = false;
  double choice_scale = 1;
  double job_scale = 1;
};

/// Places calls among the timings of one collective.
class SiteMap {
 public:
  explicit SiteMap(const AnchoredCollective& anchors);

  /// A site with only its job filled in.
  [[nodiscard]] Site of_job(const AnchoredJob& job) const;
  /// The site of a curve of choice number `choice`, with its size left open.
  [[nodiscard]] Site of_curve(std::size_t choice, const AnchoredCurve& curve) const;

 private:
  const AnchoredCollective& anchors_;
  double middle_log_ranks_ = 0;
};

/// `site` at one size, where the schedule `runs`.
Site at_size(Site site, Bytes bytes, std::string_view runs);

/// The covariance that each of `residual_parts` would give with a deviation of 1.
PartValues part_covariances(const Site& one, const Site& other);

double residual_covariance(const PartValues& deviations, const Site& one, const Site& other);

}  // namespace collcast
