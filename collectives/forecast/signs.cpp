#include "collectives/forecast/signs.hpp"

#include <cmath>
#include <numbers>

namespace collcast {
namespace {

double limited(double log_factor) {
  return std::clamp(log_factor, -prior::strongest_sign, prior::strongest_sign);
}
double position_of(Bytes bytes) { return std::log2(static_cast<double>(bytes) + 1); }
double telling_position_of(Bytes bytes) {
  return position_of(std::max(bytes, prior::latency_bound_bytes));
}

/// One job's timings, read along straight lines on logarithmic axes, and level beyond their ends.
struct JobCurve {
  const AnchoredCurve* curve;
  double log_ranks;
  double log_crowding;
  double outside;  ///< Doublings from its sizes to the call's.
  double distance;
  bool has_details;

  /// The timings below and above a size. Beyond the curve's ends they are the same one.
  [[nodiscard]] std::pair<const Anchor&, const Anchor&> sides_of(Bytes bytes) const {
    const std::vector<Anchor>& timings = curve->timings;
    const auto place = static_cast<std::size_t>(place_in(*curve, bytes));
    return {timings[place == 0 ? 0 : place - 1], timings[std::min(place, timings.size() - 1)]};
  }

  struct Point {
    double log_time;
    double log_ratio;
    double gap = 0;  ///< Between the residuals on each side, or the times if less; 0 at either.
  };
  [[nodiscard]] Point at(Bytes bytes) const {
    const auto [below, above] = sides_of(bytes);
    const double share = &below == &above
                             ? 0
                             : (position_of(bytes) - position_of(below.bytes)) /
                                   (position_of(above.bytes) - position_of(below.bytes));
    return {std::lerp(std::log(below.time_us), std::log(above.time_us), share),
            std::lerp(below.log_ratio, above.log_ratio, share),
            std::min(std::abs(above.log_ratio - below.log_ratio),
                     std::abs(std::log(above.time_us / below.time_us))) *
                std::sqrt(share * (1 - share))};
  }

  [[nodiscard]] bool is_in_one_node() const { return log_ranks == log_crowding; }

  /// The root of the doublings to the nearest timed size. Timings on both sides that hardly differ
  /// leave no room for doubt, however far apart they are.
  [[nodiscard]] double size_gap(Bytes bytes) const {
    const auto [below, above] = sides_of(bytes);
    const auto doublings_to = [&](const Anchor& timing) {
      return std::abs(telling_position_of(timing.bytes) - telling_position_of(bytes));
    };
    const double gap = std::sqrt(
        std::min({doublings_to(below), doublings_to(above), prior::farthest_learned_doublings}));
    return &below == &above ? gap
                            : std::min(gap, std::abs(std::log2(above.time_us / below.time_us)));
  }

  /// Five sizes, `step` doublings apart, with the call's in the middle.
  [[nodiscard]] std::array<Point, 5> around(Bytes bytes, int step) const {
    std::array<Point, 5> points{};
    for (int index = 0; index < std::ssize(points); ++index)
      points.at(index) =
          at(std::llround(std::ldexp(static_cast<double>(bytes) + 1, step * (index - 2))) - 1);
    return points;
  }
};
using Points = std::array<JobCurve::Point, 5>;

double middle_difference(const Points& one, const Points& other, double JobCurve::Point::*part) {
  std::array<double, 5> differences{};
  std::ranges::transform(one, other, differences.begin(), std::minus(), part, part);
  std::ranges::sort(differences);
  return differences[2];
}

double mean_miss(const Points& one, const Points& other) {
  double sum = 0;
  for (std::size_t index = 0; index < one.size(); ++index)
    sum += std::abs(one.at(index).log_ratio - other.at(index).log_ratio);
  return sum / static_cast<double>(one.size());
}

double roughness_of(const Points& points) {
  double sum = 0;
  for (std::size_t index = 1; index < points.size(); ++index)
    sum += std::abs(points.at(index).log_ratio - points.at(index - 1).log_ratio);
  return sum / static_cast<double>(points.size() - 1);
}

/// From 0, where the physics misses the timings by no more than their noise, to 1.
double distrust(double miss) { return std::pow(std::min(1.0, miss / prior::telling_miss), 2); }

class SignReader {
 public:
  SignReader(const Anchoring& anchoring, double log_time, double log_correction)
      : site_(anchoring.site),
        log_ranks_(std::log2(site_.ranks)),
        log_time_(log_time),
        log_correction_(log_correction) {
    const AnchoredCollective& anchors = *anchoring.anchors;
    const double log_crowding = std::log2(site_.ranks_per_node);
    const auto size = telling_position_of;
    for (const AnchoredCurve& curve : anchors.choices[site_.choice].curves) {
      const AnchoredJob& job = anchors.jobs[curve.job];
      JobCurve each{&curve, std::log2(job.ranks), std::log2(job.ranks_per_node)};
      each.outside = std::max({0.0, size(curve.timings.front().bytes) - size(site_.bytes),
                               size(site_.bytes) - size(curve.timings.back().bytes)});
      each.has_details = curve.details == site_.details && job.placement == site_.placement;
      each.distance = std::abs(log_ranks_ - log_crowding - each.log_ranks + each.log_crowding) +
                      std::abs(log_crowding - each.log_crowding) + each.outside +
                      (each.has_details ? 0 : 1);
      curves_.push_back(each);
    }
  }

  Signs read() {
    const JobCurve& nearest = *nearest_of([](const JobCurve&) { return true; });
    const double doublings = log_ranks_ - nearest.log_ranks;
    const double fuller = std::log2(site_.ranks_per_node) - nearest.log_crowding;
    const JobCurve* const next = next_to(nearest);
    const Points near = nearest.around(site_.bytes, 1);
    const Points wide = nearest.around(site_.bytes, 3);
    const double size_gap = nearest.size_gap(site_.bytes);
    if (doublings == 0 && fuller == 0) {
      signs_.below.size_gap = signs_.above.size_gap = size_gap;
      if (reach_of(nearest) < 1 || near[2].gap == 0) return signs_;
      signs_.leanings.line_between_sizes =
          distrust(roughness_of(wide)) * limited(near[2].log_time - log_time_);
      signs_.below.between_sizes = signs_.above.between_sizes = limited(near[2].gap);
      return signs_;
    }
    Doubts& doubts = signs_.above = {
        .other_job = 1,
        .doublings = std::min(std::abs(doublings), prior::farthest_learned_doublings),
        .fuller_nodes = std::abs(fuller),
        .correction = std::min(1.0, std::abs(log_correction_)),
        .size_gap = size_gap};
    if (next == nullptr) doubts.lone_job = std::sqrt(doubts.doublings);
    const double step = next == nullptr ? 1 : nearest.log_ranks - next->log_ranks;
    const Points before = next == nullptr ? near : next->around(site_.bytes, 1);
    doubts.backtest =
        limited(mean_miss(near, before) / std::sqrt(std::abs(step))) * std::sqrt(doubts.doublings);
    const double weight = distrust(next == nullptr ? roughness_of(wide)
                                                   : mean_miss(wide, next->around(site_.bytes, 3)) /
                                                         std::sqrt(std::abs(step)));
    const JobCurve* const larger =
        nearest_of([&](const JobCurve& each) { return each.log_ranks > log_ranks_; });
    const JobCurve* const smaller =
        nearest_of([&](const JobCurve& each) { return each.log_ranks < log_ranks_; });
    double line = 0;
    if (larger != nullptr && smaller != nullptr) {
      line = read_between(*smaller, *larger, weight);
    } else if (larger == nullptr) {
      const bool leaves_node = nearest.is_in_one_node() && site_.ranks > site_.ranks_per_node;
      if (nearest.is_in_one_node() && nearest.log_ranks <= std::log2(prior::few_cores) &&
          site_.ranks > prior::few_cores)
        doubts.few_cores = 1;
      // Growth inside a node, or out of it, says nothing of growth over the network.
      const double trend_weight =
          leaves_node || (next != nullptr && next->is_in_one_node() != nearest.is_in_one_node())
              ? 0
              : weight;
      Leanings& leanings = signs_.leanings;
      leanings.fuller_nodes = weight * fuller;
      leanings.roughness = trend_weight * limited(roughness_of(near)) * std::sqrt(doubts.doublings);
      leanings.residual_trend =
          trend_weight *
          limited(middle_difference(near, before, &JobCurve::Point::log_ratio) / step * doublings);
      // No collective gets quicker on more ranks, nor grows much faster than they do.
      const double slope =
          std::clamp(middle_difference(near, before, &JobCurve::Point::log_time) / step, 0.0,
                     prior::steepest_line * std::numbers::ln2);
      if (next != nullptr)
        line = reach_of(nearest) * reach_of(*next) *
               limited(near[2].log_time + slope * doublings - log_time_);
      leanings.line_beyond_jobs = trend_weight * line;
    }
    signs_.below = doubts;
    (line > 0 ? signs_.above : signs_.below).line = weight * std::abs(line);
    return signs_;
  }

 private:
  /// How far a line may be drawn from it. That fades just past its sizes, so that no forecast jumps
  /// there.
  static double reach_of(const JobCurve& curve) {
    return curve.has_details ? std::max(0.0, 1 - 2 * curve.outside) : 0;
  }

  /// The job to set the nearest against. One that agrees with neither of its neighbours, while they
  /// agree, was disturbed.
  [[nodiscard]] const JobCurve* next_to(const JobCurve& nearest) const {
    const auto is_apart = [](const JobCurve& one, const JobCurve& other) {
      return std::abs(one.log_ranks - other.log_ranks) >= prior::least_telling_step;
    };
    const JobCurve* const next =
        nearest_of([&](const JobCurve& each) { return is_apart(each, nearest); });
    if (next == nullptr) return nullptr;
    const JobCurve* const third = nearest_of(
        [&](const JobCurve& each) { return is_apart(each, nearest) && is_apart(each, *next); });
    const auto miss = [&](const JobCurve& other) {
      return mean_miss(nearest.around(site_.bytes, 3), other.around(site_.bytes, 3));
    };
    constexpr double disturbed_factor = 4;
    return third != nullptr && miss(*next) > disturbed_factor * miss(*third) ? third : next;
  }

  [[nodiscard]] const JobCurve* nearest_of(const auto& is_wanted) const {
    const JobCurve* best = nullptr;
    for (const JobCurve& each : curves_) {
      if (is_wanted(each) && (best == nullptr || each.distance < best->distance)) best = &each;
    }
    return best;
  }

  /// Returns how far a line between the two jobs lies above the forecast.
  double read_between(const JobCurve& smaller, const JobCurve& larger, double weight) {
    const JobCurve::Point low = smaller.at(site_.bytes);
    const JobCurve::Point high = larger.at(site_.bytes);
    const double share = (log_ranks_ - smaller.log_ranks) / (larger.log_ranks - smaller.log_ranks);
    const double inside = 2 * std::sqrt(share * (1 - share));
    const double line = reach_of(smaller) * reach_of(larger) *
                        limited(std::lerp(low.log_time, high.log_time, share) - log_time_);
    signs_.leanings.line_between_jobs = weight * std::max(0.0, line);
    signs_.leanings.quicker_job =
        weight * inside * limited(std::min(low.log_ratio, high.log_ratio) - log_correction_);
    signs_.above.between_jobs = inside * limited(std::abs(high.log_ratio - low.log_ratio) / 2);
    return line;
  }

  const Site& site_;
  double log_ranks_;
  double log_time_;
  double log_correction_;
  std::vector<JobCurve> curves_;
  Signs signs_;
};

}  // namespace

double Signs::log_shift() const {
  double shift = 0;
  const auto values = leanings.all();
  for (std::size_t index = 0; index < values.size(); ++index)
    shift += learned::leanings.at(index).weight * values.at(index);
  return shift;
}

Signs read_signs(const Anchoring& anchoring, double log_time, double log_correction) {
  const std::vector<AnchoredChoice>& choices = anchoring.anchors->choices;
  if (anchoring.site.choice < choices.size() && !choices[anchoring.site.choice].curves.empty())
    return SignReader(anchoring, log_time, log_correction).read();
  // An algorithm that was never timed has only its distance from the others to go by.
  const double doublings = std::min(anchoring.beyond.nodes + anchoring.beyond.ranks_per_node,
                                    prior::farthest_learned_doublings);
  const Doubts doubts{
      .other_job = 1, .doublings = doublings, .fuller_nodes = anchoring.beyond.ranks_per_node};
  return {{}, doubts, doubts};
}

double learned_reach(const Doubts& doubts, double learned::Doubt::*side, double by_the_model) {
  double reach = doubts.other_job == 0 ? by_the_model : 0;
  const auto values = doubts.all();
  for (std::size_t index = 0; index < values.size(); ++index)
    reach += learned::doubts.at(index).*side * values.at(index);
  return reach;
}

}  // namespace collcast
