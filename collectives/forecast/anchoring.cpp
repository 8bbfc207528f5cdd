#include "collectives/forecast/anchoring.hpp"

#include <Eigen/Cholesky>
#include <cmath>

namespace collcast {
namespace {

double doublings_between(double one, double other) { return std::abs(std::log2(one / other)); }

double nodes_of(const AnchoredJob& job) {
  return static_cast<double>(ceil_div(job.ranks, job.ranks_per_node));
}

/// In doublings, counting another placement as one.
double job_distance(const AnchoredJob& one, const AnchoredJob& other) {
  return doublings_between(1.0 * one.ranks / one.ranks_per_node,
                           1.0 * other.ranks / other.ranks_per_node) +
         doublings_between(one.ranks_per_node, other.ranks_per_node) +
         (one.placement == other.placement ? 0 : 1);
}

double doublings_outside(double value, double least, double most) {
  return doublings_between(value, std::clamp(value, least, most));
}

double size_outside(const AnchoredCurve& curve, Bytes bytes) {
  const auto size = [](Bytes each) {
    return static_cast<double>(std::max(each, prior::latency_bound_bytes));
  };
  return doublings_outside(size(bytes), size(curve.timings.front().bytes),
                           size(curve.timings.back().bytes));
}

/// The physics prices datatypes, so one that was not timed borrows the residuals of one that was.
CallDetails details_among(const AnchoredCollective& anchors, const Problem& problem,
                          Statistic statistic) {
  const CallDetails wanted{statistic, problem.op, problem.datatype, problem.root};
  CallDetails found = wanted;
  for (const AnchoredChoice& choice : anchors.choices) {
    for (const AnchoredCurve& curve : choice.curves) {
      CallDetails retyped = curve.details;
      if (retyped == wanted) return wanted;
      retyped.datatype = wanted.datatype;
      if (retyped == wanted && (found == wanted || !curve.details.datatype)) found = curve.details;
    }
  }
  return found;
}

/// Chooses the timings that say most about one call.
class Neighbourhood {
 public:
  Neighbourhood(const AnchoredJob& job, std::string_view runs, Anchoring& result)
      : anchors_(*result.anchors), map_(anchors_), job_(job), result_(result) {
    std::vector<double> distances;
    distances.reserve(anchors_.jobs.size());
    for (const AnchoredJob& each : anchors_.jobs) distances.push_back(job_distance(each, job));
    const Site& site = result.site;
    for (std::size_t choice = 0; choice < anchors_.choices.size(); ++choice) {
      for (const AnchoredCurve& curve : anchors_.choices[choice].curves) {
        const std::ptrdiff_t place = place_in(curve, site.bytes);
        const bool is_inside = place > 0 && place < std::ssize(curve.timings);
        const auto runs_at = [&](std::ptrdiff_t index) {
          return curve.timings[std::clamp<std::ptrdiff_t>(index, 0, std::ssize(curve.timings) - 1)]
                     .runs == runs;
        };
        const std::size_t kin = choice == site.choice                  ? own
                                : runs_at(place - 1) || runs_at(place) ? like
                                                                       : other;
        const double outside = is_inside ? 0 : size_outside(curve, site.bytes);
        curves_[kin].push_back(
            {choice, &curve, place, outside,
             distances[curve.job] + outside + (curve.details == site.details ? 0 : 1)});
      }
    }
  }

  void gather() {
    std::vector<const AnchoredJob*> taken;
    take_nearest(own, prior::most_own_curves, [&](const Candidate& each) {
      const AnchoredJob& job = anchors_.jobs[each.curve->job];
      const double spacing = prior::least_job_spacing * job_distance(job, job_);
      if (std::ranges::any_of(taken, [&](const AnchoredJob* before) {
            return job_distance(job, *before) < spacing;
          }))
        return 0;
      taken.push_back(&job);
      return taken.size() == 1 ? 2 : 1;
    });
    take_nearest(like, prior::most_like_curves, [](const Candidate&) { return 1; });
    take_nearest(other, prior::most_other_curves, [](const Candidate&) { return 1; });
    locate();
  }

  /// The curve of this very choice, job and details; null if there is none.
  [[nodiscard]] const AnchoredCurve* same_curve() const {
    for (const Candidate& each : curves_[own]) {
      if (is_of_this_job(each)) return each.curve;
    }
    return nullptr;
  }

  /// What a byte cost in this job when the schedule `runs` was timed at `bytes`, under any name.
  [[nodiscard]] std::optional<double> last_per_byte_us(Bytes bytes, std::string_view runs) const {
    for (const Kin kin : {own, like}) {
      for (const Candidate& each : curves_[kin]) {
        const Anchor& last = each.curve->timings.back();
        if (bytes > 0 && last.bytes == bytes && last.runs == runs && is_of_this_job(each))
          return last.time_us / static_cast<double>(bytes);
      }
    }
    return std::nullopt;
  }

  std::vector<double> log_ratios;  ///< Of the neighbours.

 private:
  enum Kin : std::uint8_t { own, like, other };
  struct Candidate {
    std::size_t choice;
    const AnchoredCurve* curve;
    std::ptrdiff_t place;
    double outside;  ///< Doublings from its sizes.
    double distance;
  };

  [[nodiscard]] bool is_of_this_job(const Candidate& each) const {
    return job_distance(anchors_.jobs[each.curve->job], job_) == 0 &&
           each.curve->details == result_.site.details;
  }

  /// `each_side` says how many timings to take on each side of the size; 0 passes a curve over.
  template <typename Count>
  void take_nearest(Kin kin, std::size_t most, const Count& each_side) {
    std::vector<Candidate>& curves = curves_[kin];
    for (auto next = curves.begin(); next != curves.end() && most > 0; ++next) {
      std::iter_swap(next, std::ranges::min_element(next, curves.end(), {}, &Candidate::distance));
      const int count = each_side(*next);
      if (count == 0) continue;
      --most;
      const Site site = map_.of_curve(next->choice, *next->curve);
      const std::vector<Anchor>& timings = next->curve->timings;
      for (auto index = std::max<std::ptrdiff_t>(0, next->place - count);
           index < std::min(std::ssize(timings), next->place + count); ++index) {
        result_.neighbours.push_back(at_size(site, timings[index].bytes, timings[index].runs));
        log_ratios.push_back(timings[index].log_ratio);
      }
    }
  }

  /// Finds how far the call lies outside the timings that are nearest in kind.
  void locate() {
    const Kin kin = !curves_[own].empty() ? own : !curves_[like].empty() ? like : other;
    const auto outside = [&](const auto& measure) {
      const auto of_curve = [&](const Candidate& each) -> double {
        return measure(anchors_.jobs[each.curve->job]);
      };
      const auto [least, most] = std::ranges::minmax(curves_[kin], {}, of_curve);
      return doublings_outside(measure(job_), of_curve(least), of_curve(most));
    };
    const auto crowding = [](const AnchoredJob& job) { return job.ranks_per_node; };
    Distance& beyond =
        result_.beyond = {curves_[kin].front().outside, outside(nodes_of), outside(crowding)};
    // Many nodes and full nodes may each have been timed, and never both at once.
    const auto ranks = [](const AnchoredJob& job) { return job.ranks; };
    beyond.ranks_per_node = std::max(beyond.ranks_per_node, outside(ranks) - beyond.nodes);
    // Ranks that had only one node do not show how they share its link, which counts as a doubling.
    const auto shares_links = [&](const AnchoredJob& job) {
      return nodes_of(job) > 1 && crowding(job) > 1;
    };
    if (shares_links(job_) && std::ranges::none_of(curves_[kin], [&](const Candidate& each) {
          return shares_links(anchors_.jobs[each.curve->job]);
        }))
      beyond.ranks_per_node = std::max(beyond.ranks_per_node, 1.0);
    result_.basis = kin == other                                             ? Basis::physics
                    : beyond.size + beyond.nodes + beyond.ranks_per_node > 0 ? Basis::beyond
                                                                             : Basis::between;
  }

  const AnchoredCollective& anchors_;
  SiteMap map_;
  AnchoredJob job_;
  Anchoring& result_;
  std::array<std::vector<Candidate>, 3> curves_;
};

void weigh_neighbours(Anchoring& result, const std::vector<double>& log_ratios) {
  const PartValues& deviations = result.anchors->deviations;
  const std::vector<Site>& sites = result.neighbours;
  const auto count = std::ssize(sites);
  Eigen::MatrixXd among(count, count);
  Eigen::VectorXd with_call(count);
  for (Eigen::Index column = 0; column < count; ++column) {
    with_call(column) = residual_covariance(deviations, sites[column], result.site);
    for (Eigen::Index row = column; row < count; ++row)
      among(row, column) = residual_covariance(deviations, sites[row], sites[column]);
  }
  // A file may list one timing twice, which would make the matrix singular.
  among.diagonal() *= 1 + 1e-9;
  const Eigen::VectorXd weights = Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(among).solve(with_call);
  result.weights.assign(weights.begin(), weights.end());
  result.log_correction = weights.dot(Eigen::Map<const Eigen::VectorXd>(log_ratios.data(), count));
  for (Eigen::Index index = 0; index < count; ++index) {
    if (std::optional<double>& slowest = result.slowest_own_log_ratio;
        sites[index].choice == result.site.choice)
      slowest = std::max(slowest.value_or(log_ratios[index]), log_ratios[index]);
    if (!sites[index].is_stand_in)
      result.largest_miss =
          std::max(result.largest_miss, std::abs(log_ratios[index] - result.log_correction));
  }
  result.variance = std::max(
      0.0, residual_covariance(deviations, result.site, result.site) - weights.dot(with_call));
}

}  // namespace

AnchoredJob job_of(const Layout& layout) {
  const bool is_moot = layout.nodes() == 1 || layout.ranks_per_node == 1;
  return {layout.ranks, layout.ranks_per_node, is_moot ? Placement::block : layout.placement};
}

std::optional<Anchoring> anchor(const TimedChoices& choices, const Problem& problem,
                                const Choice& choice, const Schedule& schedule, Statistic statistic,
                                Bytes largest_timed_bytes) {
  const AnchoredCollective* const anchors = choices.of(problem.collective);
  if (anchors == nullptr || std::ranges::all_of(anchors->choices, [](const AnchoredChoice& each) {
        return each.curves.empty();
      }))
    return std::nullopt;
  AnchoredJob job = job_of(problem.layout);
  for (const AnchoredJob& each : anchors->jobs) {
    if (std::tie(each.ranks, each.ranks_per_node, each.placement) ==
        std::tie(job.ranks, job.ranks_per_node, job.placement))
      job = each;
  }
  const AnchoredChoice* const timed = choices.of(problem, choice);
  const std::string runs = schedule_label(schedule, timed);
  Anchoring result{anchors, at_size(SiteMap(*anchors).of_job(job), problem.bytes(), runs)};
  Site& site = result.site;
  site.details = details_among(*anchors, problem, problem.gpus ? Statistic::max : statistic);
  site.choice = timed == nullptr ? std::hash<std::string>()(choice.text())
                                 : static_cast<std::size_t>(timed - anchors->choices.data());
  site.is_stand_in = timed != nullptr && timed->only_resembles();
  site.choice_scale = timed == nullptr ? 1 : timed->scale;

  Neighbourhood nearest(job, runs, result);
  nearest.gather();
  weigh_neighbours(result, nearest.log_ratios);
  if (const AnchoredCurve* const curve = nearest.same_curve()) {
    result.own = read_curve(*curve, site.bytes, runs);
    if (result.own.is_timed) result.basis = Basis::measured;
  }
  // A cliff that longer messages were seen to meet is believed; one that is assumed is not.
  if (site.bytes > largest_timed_bytes) {
    if (const auto per_byte_us = nearest.last_per_byte_us(largest_timed_bytes, runs))
      result.proportional_us = *per_byte_us * static_cast<double>(site.bytes);
  }
  return result;
}

double error_covariance(const Anchoring& one, const Anchoring& other) {
  // Each error is the call's residual less a weighted sum of its neighbours'.
  const auto with_error_of_other = [&](const Site& site) {
    const PartValues& deviations = one.anchors->deviations;
    double sum = residual_covariance(deviations, site, other.site);
    for (std::size_t index = 0; index < other.neighbours.size(); ++index)
      sum -= other.weights[index] * residual_covariance(deviations, site, other.neighbours[index]);
    return sum;
  };
  double sum = with_error_of_other(one.site);
  for (std::size_t index = 0; index < one.neighbours.size(); ++index)
    sum -= one.weights[index] * with_error_of_other(one.neighbours[index]);
  return sum;
}

}  // namespace collcast
