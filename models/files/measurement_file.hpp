#pragma once

#include <nlohmann/json_fwd.hpp>

#include "models/measurement.hpp"

// The measurements format; data/schemas/measurements.schema.json describes it.
namespace collcast {

MeasurementSet parse_measurements(std::string_view text, const std::string& source);
nlohmann::ordered_json measurements_to_json(const MeasurementSet& set);
std::string measurements_to_text(const MeasurementSet& set);

}  // namespace collcast
