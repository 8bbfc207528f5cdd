#pragma once

#include "collectives/forecast/forecaster.hpp"
#include "models/measurement.hpp"

namespace collcast {

/// A timing that the predictor can be asked for.
struct Observation {
  Measurement row;
  Problem problem;
  std::optional<std::size_t> level;  ///< Of a ping-pong.
  /// The library chose the algorithm, by rules that we do not know.
  bool is_opaque = false;
  /// We have no schedule for what ran, so only its timings can forecast it.
  bool is_unscheduled = false;
};

struct Observations {
  std::vector<Observation> items;
  std::size_t skipped = 0;  ///< Rows that cannot be forecast.
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
  std::vector<Observation> unscheduled;  ///< Not among `items`, and not counted as skipped.
};

/// The ping-pongs and collectives among `rows`. Throws if a collective's rank count is unknown.
Observations observations_of(const Machine& machine, const std::vector<Measurement>& rows);

/// Repeats of one call become one observation, with their median time.
std::vector<Observation> merge_repeats(const std::vector<Observation>& observations);

/// The request that forecasts a row, apart from its algorithm.
Request request_for(const Measurement& row);

/// The forecast of an observation, with its interval; nothing if it is too costly.
std::optional<Forecast> forecast_of(const Forecaster& forecaster, const Observation& observation);

}  // namespace collcast
