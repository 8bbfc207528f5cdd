#include "cli/output/json_line.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace collcast::cli {
namespace {

void append_json_string(std::string& text, const std::string& value) {
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (!std::ranges::all_of(value, is_plain)) {
    text += trim(to_text(value, -1));
    return;
  }
  text += '"';
  text += value;
  text += '"';
}

template <typename Number>
void append_json_number(std::string& text, Number value) {
  std::array<char, 32> digits{};
  const std::string_view written(digits.begin(),
                                 std::to_chars(digits.begin(), digits.end(), value).ptr);
  text += written;
  // A reader then gets a time as a float, even if it is whole.
  if (std::is_floating_point_v<Number> &&
      std::ranges::none_of(written, [](char letter) { return letter == '.' || letter == 'e'; }))
    text += ".0";
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a reply.
void append_json_value(std::string& text, const Json& json) {
  const auto close = [&](char bracket) {
    if (!json.empty()) text.pop_back();
    text += bracket;
  };
  if (json.is_object()) {
    text += '{';
    for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
      append_json_string(text, key);
      text += ':';
      append_json_value(text, value);
      text += ',';
    }
    close('}');
  } else if (json.is_array()) {
    text += '[';
    for (const Json& item : json.get_ref<const Json::array_t&>()) {
      append_json_value(text, item);
      text += ',';
    }
    close(']');
  } else if (json.is_string()) {
    append_json_string(text, json.get_ref<const std::string&>());
  } else if (json.is_number_unsigned()) {
    append_json_number(text, json.get<std::uint64_t>());
  } else if (json.is_number_integer()) {
    append_json_number(text, json.get<std::int64_t>());
  } else if (json.is_number() && std::isfinite(json.get<double>())) {
    append_json_number(text, json.get<double>());
  } else {
    text += !json.is_boolean() ? "null" : json.get<bool>() ? "true" : "false";
  }
}

}  // namespace

void append_json_line(std::string& text, const Json& json) {
  append_json_value(text, json);
  text += '\n';
}

}  // namespace collcast::cli
