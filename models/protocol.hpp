#pragma once

#include "models/vocabulary.hpp"

namespace collcast {

/// How a GPU learns that its data has come: by a flag in every 8 bytes, by one in every 128, or by
/// a fence and a counter.
enum class Protocol : std::uint8_t { ll, ll128, simple };

template <>
struct Vocabulary<Protocol> {
  static constexpr std::string_view what = "protocol";
  static constexpr auto spellings = std::to_array<Spelling<Protocol>>(
      {{Protocol::ll, "ll"}, {Protocol::ll128, "ll128"}, {Protocol::simple, "simple"}});
};

}  // namespace collcast
