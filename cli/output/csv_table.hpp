#pragma once

#include <string>

#include "models/files/json.hpp"

namespace collcast::cli {

/// A list of objects as CSV, with a column for each key that any has. A nested key is
/// `outer.inner`, a list is one cell, and null is an empty one. No text can be taken for a formula.
std::string rows_to_csv(const Json& rows);

}  // namespace collcast::cli
