#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>

#include "collectives/libraries/implementation.hpp"

// A library's line here names the namespace in which its folder defines `implementation()`.
// clang-format off
#define COLLCAST_LIBRARIES(LIBRARY) \
  LIBRARY(openmpi) \
  LIBRARY(mpich) \
  LIBRARY(intel) \
  LIBRARY(ucc) \
  LIBRARY(nccl) \
  LIBRARY(mvapich) \
  LIBRARY(cray) \
  LIBRARY(fujitsu) \
  LIBRARY(spectrum)
// clang-format on

namespace collcast {

#define COLLCAST_DECLARE(name)            \
  namespace name {                        \
  const Implementation& implementation(); \
  }
COLLCAST_LIBRARIES(COLLCAST_DECLARE)

namespace {

const Implementation& unnamed_library() {
  static const Implementation unnamed({{Family::other, 0}, "this library"});
  return unnamed;
}

/// Versions mean nothing to us for a library whose rules we lack.
Library with_version(Library library, std::string_view text) {
  const char* const end = std::to_address(text.end());
  const char* const start = text.data() + std::min(text.find_first_of("0123456789"), text.size());
  std::uint16_t major = 0;
  std::uint8_t minor = 0;
  const auto [stop, fault] = std::from_chars(start, end, major);
  if (library.version == 0 || fault != std::errc()) return library;
  if (stop != end && *stop == '.') std::from_chars(stop + 1, end, minor);
  library.version = 100 * major + std::min<int>(minor, 99);
  return library;
}

Library usual_of(Family family) { return implementation_of({family}).identity.usual; }

std::optional<Library> marked_in(const std::string& key) {
  for (const Implementation* const each : implementations()) {
    const auto& [usual, title, mark] = each->identity;
    if (!mark.empty() && (key.find(mark) != std::string::npos || key.starts_with(usual.vendor)))
      return usual;
  }
  return std::nullopt;
}

std::string dotted(int version) {
  return std::to_string(version / 100) + "." + std::to_string(version % 100);
}

}  // namespace

const std::vector<const Implementation*>& implementations() {
#define COLLCAST_ADDRESS(name) &name::implementation(),
  static const std::vector<const Implementation*> all = {COLLCAST_LIBRARIES(COLLCAST_ADDRESS)};
  return all;
}

const Implementation& implementation_of(const Library& library) {
  for (const Implementation* const each : implementations()) {
    const Library& usual = each->identity.usual;
    if (usual.family == library.family && usual.vendor == library.vendor) return *each;
  }
  return unnamed_library();
}

std::string Library::name() const { return vendor.empty() ? name_of(family) : std::string(vendor); }

std::string Library::text() const {
  return family == Family::other && version == 0 ? name() : name() + ":" + dotted(version);
}

std::string Library::title() const {
  return std::string(implementation_of(*this).identity.title) +
         (version == 0 ? "" : " " + dotted(version));
}

std::vector<std::string> library_names() {
  std::vector<std::string> names;
  for (const Implementation* const each : implementations())
    names.push_back(each->identity.usual.name());
  names.push_back(name_of(Family::other));
  return names;
}

Library parse_library(std::string_view text) {
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() > 2 ||
      (parts.size() == 2 &&
       (parts[1].empty() || std::isdigit(static_cast<unsigned char>(parts[1][0])) == 0))) {
    throw Error("\"" + std::string(text) + "\" is not a library; write it like openmpi:4.1");
  }
  const std::optional<Family> family = find_named<Family>(parts[0]);
  const std::optional<Library> usual = family ? usual_of(*family) : marked_in(name_key(parts[0]));
  if (!usual) throw unknown_name(Vocabulary<Family>::what, parts[0], library_names());
  return with_version(*usual, parts.size() == 2 ? parts[1] : "");
}

Library recognise_library(std::string_view description) {
  const std::string key = name_key(description);
  if (const auto derived = marked_in(key)) return with_version(*derived, description);
  for (const auto& spelling : Vocabulary<Family>::spellings) {
    if (key.starts_with(spelling.name)) return with_version(usual_of(spelling.value), description);
  }
  return unnamed_library().identity.usual;
}

}  // namespace collcast
