#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "models/machine.hpp"
#include "models/measurement.hpp"

namespace collcast {

/// A line goes through any two points, so fewer than this say nothing of its error.
inline constexpr std::size_t least_fitted_sizes = 3;

struct FitOptions {
  /// Supplies what the data cannot identify. Its topology and switches are taken as they are.
  Machine base;
  std::optional<int> segments;  ///< At most this many in each curve; 1 gives the classic models.
  std::map<std::string, int> cores_of_level;  ///< For levels finer than a socket.
  std::optional<int> sockets;
  std::optional<int> cores_per_socket;
  std::string only;   ///< Among unlike runs, use those whose description has this text.
  bool pool = false;  ///< Use unlike runs together.
  std::function<void(const std::string& stage)> report_progress;  ///< Optional.

  void progress(const std::string& stage) const {
    if (report_progress) report_progress(stage);
  }
};

/// Errors are fractions of the measured time.
struct ModelError {
  Model model = Model::sendrecv;
  double median_error = 0;  ///< On the points fitted.
  double max_error = 0;
  std::optional<double> held_out_median_error;  ///< By cross-validation.
};

struct FitResult {
  Machine machine;
  std::vector<ModelError> models;
  std::size_t points = 0;
  std::size_t skipped = 0;        ///< Rows that cannot be forecast.
  std::vector<Measurement> rows;  ///< That were fitted.
  std::vector<Measurement> outliers;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
  std::string next_measurement;  ///< The one that would narrow the intervals most, in words.
};

/// Fits all three models. The same input always gives the same result.
FitResult fit_machine(const MeasurementSet& measurements, const FitOptions& options);

}  // namespace collcast
