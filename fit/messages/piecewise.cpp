#include "fit/messages/piecewise.hpp"

#include <Eigen/Core>
#include <Eigen/LU>
#include <limits>
#include <span>

#include "models/statistics.hpp"

namespace collcast {
namespace {

constexpr std::size_t most_points = 600;
constexpr int most_found_segments = 16;
constexpr double least_noise = 0.004;
/// Beyond this ratio between neighbouring sizes, a break cannot be placed, so the gap is bridged.
constexpr double sparse_ratio = 1.6;

double size_of(const Point& point) { return static_cast<double>(point.bytes); }

/// The time at `at` on the line through two points.
double along(const Point& one, const Point& other, const Point& at) {
  return std::lerp(one.time_us, other.time_us,
                   (size_of(at) - size_of(one)) / (size_of(other) - size_of(one)));
}

/// Relative scatter, from how far each point lies from the line through its neighbours.
double noise_of(const std::vector<Point>& points) {
  std::vector<double> distances;
  for (std::size_t index = 1; index + 1 < points.size(); ++index) {
    distances.push_back(relative_error(along(points[index - 1], points[index + 1], points[index]),
                                       points[index].time_us));
  }
  constexpr double median_to_deviation = 1.2;
  return distances.empty() ? least_noise
                           : std::max(least_noise, median_to_deviation * median(distances));
}

/// Weighted least squares on relative error, with a slope that is never negative.
class LineFit {
 public:
  void add(const Point& point, double weight) {
    if (normal_(0, 0) == 0) origin_ = size_of(point);
    const Eigen::Vector2d row = Eigen::Vector2d(1, size_of(point) - origin_) / point.time_us;
    normal_ += weight * row * row.transpose();
    right_ += weight * row;
    total_ += weight;
  }

  [[nodiscard]] Segment line() const {
    const Eigen::Vector2d solution = solve();
    return {0, solution(0) - origin_ * solution(1), solution(1)};
  }
  [[nodiscard]] double squared_error() const { return std::max(0.0, total_ - solve().dot(right_)); }

 private:
  [[nodiscard]] Eigen::Vector2d solve() const {
    if (normal_.determinant() > 0) {
      Eigen::Vector2d sloped = normal_.inverse() * right_;
      if (sloped(1) > 0) return sloped;
    }
    return {right_(0) / normal_(0, 0), 0};
  }

  Eigen::Matrix2d normal_ = Eigen::Matrix2d::Zero();
  Eigen::Vector2d right_ = Eigen::Vector2d::Zero();
  double total_ = 0;
  double origin_ = 0;
};

struct Run {
  std::size_t begin;
  std::size_t end;
  Segment line;
};

class Segmenter {
 public:
  Segmenter(const std::vector<Point>& points, const CurveOptions& options)
      : points_(points), options_(options), noise_(noise_of(points)), weights_(points.size(), 1) {
    if (options.known_break && options.most_segments != 1) {
      forced_ = static_cast<std::size_t>(
          std::ranges::lower_bound(points, *options.known_break, {}, &Point::bytes) -
          points.begin());
    }
  }

  /// Reweights between passes, so that stray points lose their pull.
  std::vector<Run> run() {
    std::vector<Run> runs;
    for (int pass = 0; pass < (options_.most_segments ? 1 : 3); ++pass) {
      runs = best_runs();
      for (const Run& each : runs) {
        for (std::size_t index = each.begin; index < each.end; ++index) {
          weights_[index] = 1 / (1 + std::pow(relative_error(each.line.at(points_[index].bytes),
                                                             points_[index].time_us) /
                                                  (4 * noise_),
                                              2));
        }
      }
    }
    return runs;
  }

 private:
  [[nodiscard]] std::vector<Run> best_runs() const {
    const std::size_t count = points_.size();
    const auto limit = static_cast<std::size_t>(
        std::min(options_.most_segments.value_or(most_found_segments), most_found_segments));
    const std::size_t shortest = count > 40 ? 3 : 2;
    struct Choice {
      double error = std::numeric_limits<double>::infinity();
      std::size_t begin = 0;
    };
    // best[k][i]: the first i points in k segments.
    std::vector<std::vector<Choice>> best(limit + 1, std::vector<Choice>(count + 1));
    best[0][0].error = 0;
    for (std::size_t begin = 0; begin < count; ++begin) {
      LineFit fit;
      const std::size_t last_end = begin < forced_ ? forced_ : count;
      for (std::size_t end = begin + 1; end <= last_end; ++end) {
        fit.add(points_[end - 1], weights_[end - 1]);
        const bool has_no_choice = (begin == 0 || begin == forced_) && end == last_end;
        if (end - begin < shortest && !has_no_choice) continue;
        const double error = fit.squared_error();
        for (std::size_t segments = 1; segments <= limit; ++segments) {
          const double total = best[segments - 1][begin].error + error;
          if (total < best[segments][end].error) best[segments][end] = {total, begin};
        }
      }
    }
    // Each segment has a start, an intercept and a slope.
    const double penalty = 3 * std::log(static_cast<double>(count) + 1) * noise_ * noise_;
    const auto score = [&](std::size_t segments) {
      return best[segments][count].error + penalty * static_cast<double>(segments);
    };
    std::size_t chosen = 1;
    for (std::size_t segments = 2; segments <= limit; ++segments)
      chosen = score(segments) < score(chosen) ? segments : chosen;
    std::vector<Run> runs(chosen);
    for (std::size_t end = count; chosen > 0; end = runs[chosen].begin) {
      const std::size_t begin = best[chosen][end].begin;
      LineFit fit;
      for (std::size_t index = begin; index < end; ++index)
        fit.add(points_[index], weights_[index]);
      runs[--chosen] = {begin, end, fit.line()};
    }
    return runs;
  }

  const std::vector<Point>& points_;
  CurveOptions options_;
  double noise_;
  std::vector<double> weights_;
  std::size_t forced_ = 0;
};

/// Appends `next`, starting it somewhere after the size `last` and at or before the size `first`.
void append_segment(Curve& curve, Segment next, Bytes last, Bytes first,
                    const CurveOptions& options) {
  const Segment previous = curve.segments.back();
  const double crossing =
      (next.fixed_us - previous.fixed_us) / (previous.per_byte_us - next.per_byte_us);
  const auto low = static_cast<double>(last);
  const auto high = static_cast<double>(first);
  if (options.known_break > last && options.known_break <= first) {
    next.from_bytes = options.known_break.value_or(0);
  } else if (crossing > low && crossing <= high) {
    next.from_bytes = static_cast<Bytes>(std::ceil(crossing));
  } else if (high > sparse_ratio * low && first > last + 1 && !options.most_segments) {
    const double slope = (next.at(first) - previous.at(last)) / (high - low);
    curve.segments.push_back({last + 1, previous.at(last) - slope * low, slope});
    next.from_bytes = first;
  } else {
    next.from_bytes = std::max(last + 1, static_cast<Bytes>(std::sqrt(low * high)));
  }
  curve.segments.push_back(next);
}

/// The median point of each of `most_points` equal runs.
std::vector<Point> thinned(const std::vector<Point>& points) {
  if (points.size() <= most_points) return points;
  std::vector<Point> fewer;
  for (std::size_t part = 0; part < most_points; ++part) {
    const std::size_t begin = part * points.size() / most_points;
    const std::span<const Point> run(&points[begin],
                                     (part + 1) * points.size() / most_points - begin);
    std::vector<double> sizes;
    std::vector<double> times_us;
    for (const Point& point : run) {
      sizes.push_back(size_of(point));
      times_us.push_back(point.time_us);
    }
    fewer.push_back({static_cast<Bytes>(median(sizes)), median(times_us)});
  }
  return fewer;
}

}  // namespace

std::vector<Point> median_by_size(std::vector<Point> points) {
  std::ranges::sort(points, {}, &Point::bytes);
  std::vector<Point> medians;
  for (auto point = points.begin(); point != points.end();) {
    const Bytes bytes = point->bytes;
    std::vector<double> times_us;
    for (; point != points.end() && point->bytes == bytes; ++point)
      times_us.push_back(point->time_us);
    medians.push_back({bytes, median(times_us)});
  }
  return medians;
}

std::vector<bool> find_spikes(const std::vector<Point>& points, double least_factor) {
  const std::size_t count = points.size();
  std::vector<bool> spikes(count);
  constexpr std::size_t least_points = 3;
  if (count < least_points) return spikes;
  const double factor = std::max(least_factor, 1 + 5 * std::min(noise_of(points), 0.1));
  // A time grows with size, but no faster than in proportion; so each neighbour bounds it both
  // ways.
  const auto bounds = [&](std::size_t index, std::size_t near, std::size_t far) {
    const double ratio = (size_of(points[index]) + 1) / (size_of(points[near]) + 1);
    const double least = points[near].time_us * std::min(1.0, ratio);
    const double most = points[near].time_us * std::max(1.0, ratio);
    return far < count ? std::clamp(along(points[far], points[near], points[index]), least, most)
                       : most;
  };
  for (std::size_t index = 1; index + 1 < count; ++index) {
    const auto [low_us, high_us] =
        std::minmax({bounds(index, index - 1, index - 2), bounds(index, index + 1, index + 2),
                     along(points[index - 1], points[index + 1], points[index])});
    spikes[index] =
        points[index].time_us > factor * high_us || points[index].time_us * factor < low_us;
  }
  // An end has only one side to go by, so it must stand further out.
  spikes[0] = !spikes[1] && points[0].time_us > 1.5 * factor * points[1].time_us;
  spikes[count - 1] = !spikes[count - 2] &&
                      points[count - 1].time_us > 2 * factor * bounds(count - 1, count - 2, count);
  return spikes;
}

Curve fit_curve(const std::vector<Point>& all_points, const CurveOptions& options) {
  const std::vector<Point> points = thinned(all_points);
  Curve curve;
  if (points.empty()) return curve;
  for (const Run& run : Segmenter(points, options).run()) {
    if (run.begin == 0) {
      curve.segments.push_back(run.line);
    } else {
      append_segment(curve, run.line, points[run.begin - 1].bytes, points[run.begin].bytes,
                     options);
    }
  }
  return curve;
}

std::vector<double> held_out_errors(const std::vector<Point>& points, const CurveOptions& options) {
  constexpr std::size_t folds = 5;
  std::vector<double> errors;
  for (std::size_t fold = 0; fold < folds; ++fold) {
    std::vector<Point> seen;
    std::vector<Point> unseen;
    for (std::size_t index = 0; index < points.size(); ++index) {
      (index % folds == fold && index > 0 && index + 1 < points.size() ? unseen : seen)
          .push_back(points[index]);
    }
    const Curve curve = fit_curve(seen, options);
    for (const Point& point : unseen)
      errors.push_back(relative_error(curve.at(point.bytes), point.time_us));
  }
  return errors;
}

}  // namespace collcast
