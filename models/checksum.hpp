#pragma once

#include <cstdint>

namespace collcast {

/// A checksum of `value` and all that `before` stands for.
constexpr std::uint64_t mix(std::uint64_t before, std::uint64_t value) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  std::uint64_t bits = (before + 1) * golden_ratio + value;
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 32)) * golden_ratio;
  return bits ^ (bits >> 32);
}

}  // namespace collcast
