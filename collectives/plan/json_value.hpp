#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "models/error.hpp"

namespace collcast {

/// JSON for the preloaded library, which must build on a cluster that has no library for it.
struct JsonValue {
  enum class Kind : std::uint8_t { null, literal, text, list, object };

  Kind kind = Kind::null;
  std::size_t line = 0;
  std::string key;   ///< Within an object.
  std::string text;  ///< A number or a truth value as it is written. Escapes are left as they are.
  std::vector<JsonValue> items;
};

JsonValue parse_json_value(std::string_view text, const std::string& source);

}  // namespace collcast
