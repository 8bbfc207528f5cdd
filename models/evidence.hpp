#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/physics.hpp"

namespace collcast {

/// The reach of the measurements behind a machine.
struct MeasuredRange {
  Bytes smallest_bytes = 0;
  Bytes largest_bytes = 0;
  Rank max_nodes = 1;
  Rank max_ranks_per_node = 1;
};

/// What physics left unexplained for one algorithm at one size and scale.
struct Residual {
  Bytes bytes = 0;
  Rank ranks = 0;
  double log_ratio = 0;  ///< ln(measured / forecast)
};

/// An algorithm whose timings were fitted.
struct Calibration {
  Collective collective = Collective::allreduce;
  std::string algorithm;
  Statistic statistic = Statistic::max;
  double error = 0;  ///< Standard deviation of ln(measured / forecast) on held-out points.
  std::vector<Residual> correction;  ///< Empty unless cross-validation showed that it helps.
};

class Anchors;

/// What was timed, on the machine as it was then. Only a fit writes it.
struct Evidence {
  std::map<Model, double> fit_error;  ///< Standard deviation of ln(measured / fitted).
  std::optional<MeasuredRange> measured;
  /// The timings of collectives, each with what the physics missed in it; null if there are none.
  /// The Send/Recv model's forecasts pass through them.
  std::shared_ptr<const Anchors> anchors;
  /// The physics that `anchors` were compared with. It is there whenever they are.
  std::shared_ptr<const Physics> physics;
  std::vector<Calibration> calibrations;  ///< Only from a version 1 file, in place of `anchors`.
};

}  // namespace collcast
