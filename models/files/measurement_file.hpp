#pragma once

#include <deque>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <set>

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
  /// What differs from row to row.
  struct Timed {
    Kind kind;
    Bytes bytes = 0;
    double time_us = 0;
    std::optional<double> spread;
    std::optional<int> samples;
    std::optional<RankTimes> rank_times;
    std::size_t line = 0;
    const std::string* description = nullptr;
  };

  std::deque<Timed> rows_;
  std::set<std::string> descriptions_;  ///< The rest, as members of a JSON object. Rows share them.
  int version_ = 1;
};

}  // namespace collcast
