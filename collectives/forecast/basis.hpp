#pragma once

#include "models/names.hpp"

namespace collcast {

/// What a forecast rests on.
enum class Basis : std::uint8_t {
  measured,  ///< This very call was timed.
  between,   ///< It lies between timings of its algorithm.
  beyond,    ///< Physics carries it out from timings of its algorithm.
  physics,   ///< Its algorithm was never timed.
};

template <>
struct Vocabulary<Basis> {
  using enum Basis;
  static constexpr std::string_view what = "basis";
  static constexpr auto spellings = std::to_array<Spelling<Basis>>(
      {{measured, "measured"}, {between, "between"}, {beyond, "beyond"}, {physics, "physics"}});
};

}  // namespace collcast
