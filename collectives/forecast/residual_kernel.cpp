#include "collectives/forecast/residual_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace collcast {
namespace {

double likeness(double one, double other) { return std::min(one, other) / std::max(one, other); }

PartValues parts_of(const Site& one, const Site& other) {
  const bool same_details = one.details == other.details;
  const double details = same_details ? 1
                         : one.details.statistic == other.details.statistic
                             ? prior::other_details
                             : prior::other_statistic;
  const double placed = one.placement == other.placement ? 1 : prior::other_placement;
  const bool same_job = one.ranks == other.ranks && one.ranks_per_node == other.ranks_per_node &&
                        one.placement == other.placement;
  const bool same_choice = one.choice == other.choice;
  const double crowded = likeness(one.crowding_mark, other.crowding_mark);
  const double smooth = likeness(one.size_mark, other.size_mark);
  // In the order of ResidualPart's enumerations.
  const double by_schedule = one.schedule == other.schedule ? details : 0;
  const std::array by_owner = {details, by_schedule,
                               same_choice ? details * one.choice_scale * other.choice_scale : 0,
                               one.is_stand_in ? by_schedule : 0};
  const std::array by_reach = {placed * crowded * likeness(one.nodes_mark, other.nodes_mark),
                               placed * one.trend * other.trend,
                               same_job ? one.job_scale * other.job_scale : 0, placed * crowded};
  const std::array by_shape = {
      smooth, smooth * smooth, smooth * smooth * smooth * smooth,
      same_job && same_choice && same_details && one.bytes == other.bytes ? 1.0 : 0};
  // Unrolled, because a forecast needs hundreds of these.
  return [&]<std::size_t... part>(std::index_sequence<part...>) {
    return PartValues{by_owner[static_cast<std::size_t>(residual_parts[part].owner)] *
                      by_reach[static_cast<std::size_t>(residual_parts[part].reach)] *
                      by_shape[static_cast<std::size_t>(residual_parts[part].shape)]...};
  }
  (std::make_index_sequence<residual_parts.size()>());
}

}  // namespace

SiteMap::SiteMap(const AnchoredCollective& anchors) : anchors_(anchors) {
  const auto [least, most] = std::ranges::minmax(anchors.jobs, {}, &AnchoredJob::ranks);
  middle_log_ranks_ = std::log2(1.0 * least.ranks * most.ranks) / 2;
}

Site SiteMap::of_job(const AnchoredJob& job) const {
  const auto nodes = static_cast<double>(ceil_div(job.ranks, job.ranks_per_node));
  const double node_doublings = nodes > 1 ? std::log2(nodes) + prior::leaving_the_node : 0;
  return {.nodes_mark = std::exp(-node_doublings / prior::nodes_reach),
          .crowding_mark = std::exp(-std::log2(job.ranks_per_node) / prior::crowding_reach),
          .trend = prior::trend_reach *
                   std::tanh((std::log2(job.ranks) - middle_log_ranks_) / prior::trend_reach),
          .ranks = job.ranks,
          .ranks_per_node = job.ranks_per_node,
          .placement = job.placement,
          .job_scale = job.scale};
}

Site SiteMap::of_curve(std::size_t choice, const AnchoredCurve& curve) const {
  Site site = of_job(anchors_.jobs[curve.job]);
  site.details = curve.details;
  site.choice = choice;
  site.is_stand_in = anchors_.choices[choice].only_resembles();
  site.choice_scale = anchors_.choices[choice].scale;
  return site;
}

Site at_size(Site site, Bytes bytes, std::string_view runs) {
  site.bytes = bytes;
  site.size_mark = std::exp(-std::log2(static_cast<double>(bytes) + 1) / prior::size_reach);
  site.schedule = std::hash<std::string_view>()(runs);
  return site;
}

PartValues part_covariances(const Site& one, const Site& other) { return parts_of(one, other); }

[[gnu::flatten]] double residual_covariance(const PartValues& deviations, const Site& one,
                                            const Site& other) {
  const PartValues parts = parts_of(one, other);
  return std::transform_reduce(
      parts.begin(), parts.end(), deviations.begin(), 0.0, std::plus(),
      [](double part, double deviation) { return deviation * deviation * part; });
}

}  // namespace collcast
