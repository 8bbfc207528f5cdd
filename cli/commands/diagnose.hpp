#pragma once

#include "fit/diagnosis/diagnosis.hpp"
#include "models/files/json.hpp"

namespace collcast::cli {

/// `rows` are those that were diagnosed.
Json diagnosis_to_json(const Diagnosis& diagnosis, const std::vector<Measurement>& rows);

}  // namespace collcast::cli
