#pragma once

#include <deque>
#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "models/measurement.hpp"

// The measurements format; data/schemas/measurements.schema.json describes it.
namespace collcast {

MeasurementSet parse_measurements(std::string_view text, const std::string& source);
nlohmann::ordered_json measurements_to_json(const MeasurementSet& set);
std::string measurements_to_text(const MeasurementSet& set);

/// As `parse_measurements`, but gives each row to `visit` and keeps none.
MeasurementSet visit_measurements(std::string_view text, const std::string& source,
                                  const std::function<void(Measurement)>& visit);

/// Writes the format a row at a time, one to a line, in little more memory than the text takes.
class MeasurementWriter {
 public:
  void add(const Measurement& row);
  /// The file, with everything of `notes` but its rows.
  std::string take_text(const MeasurementSet& notes);

 private:
  std::deque<std::string> pieces_;  ///< One string would need twice its size as it grew.
  bool is_version_2_ = false;
};

}  // namespace collcast
