#include "probes/profiler/record/tally.hpp"

#include <algorithm>
#include <bit>

namespace collcast::profiler {
namespace {

/// Four leading bits keep a size to within an eighth.
constexpr int finest_bits = 4;

std::int64_t leading_bits(std::int64_t value, int bits) {
  const int dropped = std::max(0, static_cast<int>(std::bit_width(std::uint64_t(value))) - bits);
  return value >> dropped << dropped;
}

/// Each step below `finest_bits` forgets more: digits of the size, then the type and layout, then
/// the size. Whether the operation commutes is never forgotten.
CallKind rounded(CallKind kind, int bits) {
  kind.is_rounded = true;
  kind.bytes = bits < 0 ? 0 : leading_bits(kind.bytes, std::max(bits, 1));
  if (bits > 0) return kind;
  return {.bytes = kind.bytes,
          .collective = kind.collective,
          .op = kind.op == Op::noncommutative ? kind.op : Op::sum,
          .ranks = static_cast<Rank>(leading_bits(kind.ranks, 1)),
          .is_rounded = true};
}

}  // namespace

Amounts& Amounts::operator+=(const Amounts& more) {
  calls += more.calls;
  bytes += more.bytes;
  time_s += more.time_s;
  return *this;
}

void Tally::add(const CallKind& kind, const Amounts& amounts) {
  rows_[kind] += amounts;
  if (rows_.size() > most_rows) shrink();
}

void Tally::shrink() {
  std::vector<std::pair<CallKind, Amounts>> all(rows_.begin(), rows_.end());
  std::ranges::sort(all, std::greater<>(), [](const auto& row) { return row.second.time_s; });
  // A quarter is left free, so that the next merge is many calls away.
  for (int bits = finest_bits; rows_.size() > most_rows * 3 / 4; --bits) {
    rows_.clear();
    for (std::size_t place = 0; place < all.size(); ++place)
      rows_[place < most_rows / 4 ? all[place].first : rounded(all[place].first, bits)] +=
          all[place].second;
  }
}

}  // namespace collcast::profiler
