#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/machine.hpp"
#include "models/measurement.hpp"

namespace collcast {

struct FitOptions {
  /// Supplies what the data cannot identify. Its topology and switches are taken as they are.
  Machine base;
  std::optional<int> segments;  ///< At most this many in each curve; 1 gives the classic models.
  std::map<std::string, int> cores_of_level;  ///< For levels finer than a socket.
  std::optional<int> sockets;
  std::optional<int> cores_per_socket;
  std::string only;   ///< Among unlike runs, use those whose description has this text.
  bool pool = false;  ///< Use unlike runs together.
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
  std::size_t skipped = 0;  ///< Rows of algorithms that have no schedule.
  std::vector<Measurement> outliers;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

/// Fits all three models. The same input always gives the same result.
FitResult fit_machine(const MeasurementSet& measurements, const FitOptions& options);

}  // namespace collcast
