#pragma once

#include <string>

#include "models/files/json.hpp"

namespace collcast::cli {

/// Appends the same JSON as `to_text(json, -1)`. That decodes every string letter by letter, which
/// for a short forecast takes half as long as the forecast itself.
void append_json_line(std::string& text, const Json& json);

}  // namespace collcast::cli
