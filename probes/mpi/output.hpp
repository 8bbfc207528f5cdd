#pragma once

#include <string>

#include "models/measurement.hpp"

namespace collcast::probe {

/// Collects rank 0's results. It writes its own JSON, because the probe may use no library but MPI.
class Output {
 public:
  /// With `stream`, each result is also printed at once, as one marked line.
  Output(MeasurementSet description, bool is_writer, bool stream)
      : set_(std::move(description)), is_writer_(is_writer), stream_(stream) {}

  void add(Measurement measurement);
  void warn(const std::string& warning);
  /// Writes everything to `path`, or to standard output if that is empty.
  void finish(const std::string& path);

 private:
  MeasurementSet set_;
  bool is_writer_;
  bool stream_;
};

}  // namespace collcast::probe
