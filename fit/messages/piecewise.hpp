#pragma once

#include <optional>
#include <vector>

#include "models/curve.hpp"

namespace collcast {

struct Point {
  Bytes bytes = 0;
  double time_us = 0;
};

/// One point for each size, the median of its times, in ascending order.
std::vector<Point> median_by_size(std::vector<Point> points);

/// Which of the ascending `points` stand apart from their neighbours on both sides, by at least
/// `least_factor` and well beyond the noise. A step, which agrees with one side, is not a spike.
std::vector<bool> find_spikes(const std::vector<Point>& points, double least_factor);

struct CurveOptions {
  std::optional<int> most_segments;
  std::optional<Bytes> known_break;  ///< A segment starts here.
};

/// The piecewise-linear curve of least relative error through the ascending `points`. Its breaks
/// are found by dynamic programming, and their number by the Bayesian information criterion.
Curve fit_curve(const std::vector<Point>& points, const CurveOptions& options = {});

/// The relative error at each inner point of a curve fitted without it, by five-fold
/// cross-validation.
std::vector<double> held_out_errors(const std::vector<Point>& points, const CurveOptions& options);

}  // namespace collcast
