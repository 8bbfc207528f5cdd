#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/error.hpp"

namespace collcast {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// For lists of warnings, which should not repeat themselves.
void add_once(std::vector<std::string>& notes, const std::string& note);

/// Only the letters and digits, in lower case: `In-order_Binary` and `in_order_binary` are one
/// name.
std::string name_key(std::string_view name);

/// An error that suggests the nearest of the `known` names and lists them all.
Error unknown_name(std::string_view what, std::string_view given,
                   const std::vector<std::string>& known);

template <typename Enum>
struct Spelling {
  Enum value;
  std::string_view name;
};

/// Specialised for each enumeration that users spell. A value's first spelling is its name.
template <typename Enum>
struct Vocabulary;

template <typename Enum>
std::string name_of(Enum value) {
  for (const auto& spelling : Vocabulary<Enum>::spellings) {
    if (spelling.value == value) return std::string(spelling.name);
  }
  return {};
}

template <typename Enum>
std::optional<Enum> find_named(std::string_view name) {
  const std::string key = name_key(name);
  for (const auto& spelling : Vocabulary<Enum>::spellings) {
    if (name_key(spelling.name) == key) return spelling.value;
  }
  return std::nullopt;
}

template <typename Enum>
std::vector<std::string> all_names() {
  std::vector<std::string> names;
  for (const auto& spelling : Vocabulary<Enum>::spellings) {
    if (name_of(spelling.value) == spelling.name) names.emplace_back(spelling.name);
  }
  return names;
}

template <typename Enum>
Enum parse_named(std::string_view name) {
  if (const std::optional<Enum> value = find_named<Enum>(name)) return *value;
  throw unknown_name(Vocabulary<Enum>::what, name, all_names<Enum>());
}

}  // namespace collcast
