#include "models/names.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace collcast {
namespace {

std::size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    parts.emplace_back(trim(text.substr(begin, end - begin)));
    begin = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

void add_once(std::vector<std::string>& notes, const std::string& note) {
  if (std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
}

std::string name_key(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return key;
}

Error unknown_name(std::string_view what, std::string_view given,
                   const std::vector<std::string>& known) {
  const std::string shown(given.substr(0, 80));
  std::string message = "unknown " + std::string(what) + " \"" + shown + "\"";
  if (!known.empty()) {
    const auto distance = [key = name_key(shown)](const std::string& name) {
      return edit_distance(key, name_key(name));
    };
    const std::string& nearest = *std::ranges::min_element(known, {}, distance);
    // A name that shares nothing is no suggestion.
    const bool is_near =
        distance(nearest) < std::max(name_key(shown).size(), name_key(nearest).size());
    message += is_near ? "; did you mean \"" + nearest + "\"?" : ".";
    message += " Known: " + join(known, ", ");
  }
  return Error{message};
}

}  // namespace collcast
