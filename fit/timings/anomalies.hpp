#pragma once

#include "collectives/selection/audit.hpp"
#include "models/measurement.hpp"

namespace collcast {

/// A timing that is out of line with the sizes beside it.
struct Anomaly {
  std::size_t row = 0;
  double factor = 1;  ///< Its time over the mean of its neighbours'.
};

/// In the order of the rows.
std::vector<Anomaly> find_anomalies(const std::vector<Measurement>& rows);

/// Adds a finding for each collective in `rows` that is much slower than its neighbours, with the
/// rule behind it.
void explain_anomalies(RulesFile& file, const std::vector<Measurement>& rows);

}  // namespace collcast
