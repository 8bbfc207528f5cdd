#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace collcast {

// Times are doubles in microseconds, and say so in a name that ends in `_us`.
using Bytes = std::int64_t;
using Elements = std::int64_t;
using Rank = std::int32_t;

constexpr Bytes kibibyte = 1024;
constexpr Bytes mebibyte = 1024 * kibibyte;

// Their product, the largest buffer of an Allgather, fits in 63 bits.
constexpr Rank max_ranks = 1 << 24;
constexpr Bytes max_bytes = Bytes{1} << 38;

/// The whole of `text` as a number; nothing if any of it is something else.
std::optional<double> to_number(std::string_view text);

/// Reads `4096`, `4K`, `4KiB` or `1.5MiB`. Every prefix is a power of 1024, as in MPI benchmarks.
Bytes parse_bytes(std::string_view text);

/// `4 KiB` where that is exact, otherwise `4040 B`.
std::string format_bytes(Bytes bytes);

constexpr std::int64_t ceil_div(std::int64_t amount, std::int64_t divisor) {
  return (amount + divisor - 1) / divisor;
}

}  // namespace collcast
