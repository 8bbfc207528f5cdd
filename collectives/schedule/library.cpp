#include "collectives/schedule/library.hpp"

#include <regex>

namespace collcast {
namespace {

Library with_version(Family family, const std::string& text) {
  static const std::regex number(R"((\d{1,4})(?:\.(\d{1,2}))?)");
  std::smatch found;
  if (std::regex_search(text, found, number)) {
    return {family, 100 * std::stoi(found[1]) + (found[2].matched ? std::stoi(found[2]) : 0)};
  }
  constexpr std::array usual_versions = {401, 400, 202117, 108, 230, 0};
  return {family, usual_versions.at(static_cast<std::size_t>(family))};
}

}  // namespace

std::string Library::text() const {
  if (family == Family::other) return name_of(family);
  return name_of(family) + ":" + std::to_string(version / 100) + "." +
         std::to_string(version % 100);
}

Library parse_library(std::string_view text) {
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() > 2 ||
      (parts.size() == 2 &&
       (parts[1].empty() || std::isdigit(static_cast<unsigned char>(parts[1][0])) == 0))) {
    throw Error("\"" + std::string(text) + "\" is not a library; write it like openmpi:4.1");
  }
  return with_version(parse_named<Family>(parts[0]), parts.size() == 2 ? parts[1] : "");
}

Library recognise_library(std::string_view description) {
  const std::string key = name_key(description);
  for (const auto& spelling : Vocabulary<Family>::spellings) {
    if (key.starts_with(spelling.name))
      return with_version(spelling.value, std::string(description));
  }
  return {Family::other, 0};
}

}  // namespace collcast
