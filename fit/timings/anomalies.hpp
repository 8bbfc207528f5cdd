#pragma once

#include "fit/fit.hpp"
#include "fit/timings/observation.hpp"

namespace collcast {

/// A timing that is out of line with the sizes beside it.
struct Anomaly {
  std::size_t row = 0;
  double factor = 1;  ///< Its time over the mean of its neighbours'.
};

/// In the order of the rows.
std::vector<Anomaly> find_anomalies(const std::vector<Measurement>& rows);

/// The anomalies of a fit's input. None of them shapes the physics.
struct Outliers {
  std::vector<Measurement> noise;
  /// Noise makes no call faster, and does not strike the same size in two jobs.
  std::vector<Measurement> may_be_real;
};

/// Takes them out of `rows`.
Outliers set_aside_outliers(std::vector<Measurement>& rows);

/// Reports them in `result`, and returns those that may be real and that its machine's links allow.
std::vector<Observation> settle_outliers(const Outliers& outliers, FitResult& result);

}  // namespace collcast
