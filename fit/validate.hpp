#pragma once

#include "collectives/forecast/predict.hpp"
#include "models/measurement.hpp"

namespace collcast {

/// A timing beside its forecast.
struct Comparison {
  Measurement row;
  Forecast forecast;

  [[nodiscard]] double error() const;
  [[nodiscard]] bool is_covered() const {
    return row.time_us >= forecast.low_us && row.time_us <= forecast.high_us;
  }
};

/// Errors are fractions of the measured time.
struct ErrorSummary {
  std::string label;
  std::size_t points = 0;
  double median_error = 0;
  double p90_error = 0;
  double max_error = 0;
  double bias = 0;            ///< Median of forecast / measured, less 1.
  double coverage = 0;        ///< Share of the timings inside their 90% intervals.
  double interval_width = 0;  ///< Median of high / low.
};

struct Validation {
  Model model = Model::sendrecv;
  ErrorSummary overall;
  std::vector<ErrorSummary> by_algorithm;
  std::vector<ErrorSummary> by_size;
  std::vector<ErrorSummary> by_ranks;
  /// Time of the algorithm that we would choose over the best measured, less 1, wherever several
  /// were timed.
  std::optional<double> mean_regret;
  std::optional<double> default_regret;  ///< The same for the library's own choice.
  std::size_t skipped = 0;
  std::vector<Comparison> comparisons;
  std::vector<std::string> next_measurements;  ///< Most helpful first.
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

/// Compares the machine's forecasts with the ping-pongs and collectives among `measurements`.
Validation validate(const Machine& machine, const MeasurementSet& measurements,
                    std::optional<Model> model = std::nullopt);

}  // namespace collcast
