#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "collectives/libraries/library.hpp"

namespace collcast {

struct Algorithm;
struct Problem;

/// The name of whatever the library picks when nothing is forced.
constexpr const char* default_algorithm = "default";

/// An algorithm with its options.
struct Choice {
  std::string algorithm = default_algorithm;
  Bytes segment_bytes = 0;
  std::optional<int> fanout;         ///< Chains, radix, leaders or outstanding requests.
  std::optional<Protocol> protocol;  ///< Unset: the library's own.
  std::vector<std::string> phases;  ///< Of a composition; an empty name keeps that phase's default.
  bool is_planned = false;  ///< Our own library runs it under a plan, and not the MPI library.
  const Algorithm* entry = nullptr;  ///< Set by `resolved`. It takes no part in comparisons.

  std::strong_ordering operator<=>(const Choice& other) const;
  bool operator==(const Choice& other) const;

  [[nodiscard]] bool is_default() const { return algorithm == default_algorithm; }
  /// With the catalogue's own name and entry, and any phases that followed colons split off.
  /// Throws if there is no such algorithm. Costs nothing if it is resolved already.
  [[nodiscard]] Choice resolved(Collective collective, const Library& library = {}) const;
  [[nodiscard]] Problem applied_to(Problem problem) const;
  /// The algorithm with its phases, as a user types it: `two_level::ring`.
  [[nodiscard]] std::string name() const;
  /// The name and the options, in words.
  [[nodiscard]] std::string text() const;
};

}  // namespace collcast
