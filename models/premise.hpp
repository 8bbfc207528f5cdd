#pragma once

#include <array>
#include <set>

#include "models/names.hpp"

namespace collcast {

/// Something that is true of most programs, but that MPI or NCCL does not require of them. Some
/// algorithms are right only where it holds.
enum class Premise : std::uint8_t { commutative, same_datatypes, no_fp8 };

template <>
struct Vocabulary<Premise> {
  static constexpr std::string_view what = "assumption";
  static constexpr auto spellings =
      std::to_array<Spelling<Premise>>({{Premise::commutative, "commutative"},
                                        {Premise::same_datatypes, "same-datatypes"},
                                        {Premise::no_fp8, "no-fp8"}});
};

using Premises = std::set<Premise>;

inline Premises every_premise() {
  return {Premise::commutative, Premise::same_datatypes, Premise::no_fp8};
}

inline Premises operator|(Premises all, const Premises& more) {
  all.insert(more.begin(), more.end());
  return all;
}

/// Those of `needed` that are not `granted`.
inline Premises operator-(Premises needed, const Premises& granted) {
  for (const Premise premise : granted) needed.erase(premise);
  return needed;
}

/// As `--assume` takes them: `commutative,same-datatypes`.
std::string premise_words(const Premises& premises);

/// As a clause: "every reduction's operation commutes, and ...".
std::string describe_premises(const Premises& premises);

}  // namespace collcast
