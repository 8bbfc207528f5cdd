#pragma once

#include "models/files/json.hpp"

namespace collcast {

/// What lies inside a Markdown fence around all of `text`, on the same lines; else `text`.
std::string_view without_fence(std::string_view text);

/// As `parse_json`, but drops each value that `keeps` turns down, as soon as it has been parsed.
nlohmann::json parse_json_keeping(std::string_view text, const std::string& source,
                                  const nlohmann::json::parser_callback_t& keeps);

/// The same fault with the line of its field or, if that is missing, of what should hold it.
FieldError with_line(const FieldError& error, std::string_view text, const std::string& source);

/// Parses `text`, and returns what `read` makes of its root.
template <typename Reader>
auto read_json(std::string_view text, const std::string& source, const Reader& read) {
  const nlohmann::json json = parse_json(text, source);
  try {
    return read(Field(json, source));
  } catch (const FieldError& error) {
    throw with_line(error, text, source);
  }
}

}  // namespace collcast
