#include "probes/profiler/tally.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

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

std::string datatype_name(const CallKind& kind) {
  const int bits = 8 * kind.element_bytes;
  switch (kind.element) {
    case ElementKind::integer:
      return bits == 8 ? "char" : "int" + std::to_string(bits);
    case ElementKind::real:
      return bits == 64 ? "double" : bits == 32 ? "float" : "float" + std::to_string(bits);
    case ElementKind::complex:
      return "complex" + std::to_string(bits);
    case ElementKind::pair:
      return "pair";
    case ElementKind::derived:
      return "derived";
    default:
      return "";
  }
}

}  // namespace

Amounts& Amounts::operator+=(const Amounts& more) {
  calls += more.calls;
  bytes += more.bytes;
  time_s += more.time_s;
  wait_s += more.wait_s;
  span_s += more.span_s;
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

ProfileEntry entry_of(const CallKind& kind, const Amounts& sums, Rank job_ranks, bool has_waits) {
  const Bytes unit = std::max<Bytes>(1, kind.element_bytes);
  const auto per_rank = [&](double sum) { return std::optional(sum / job_ranks); };
  return {.collective = kind.collective,
          .bytes = kind.is_rounded
                       ? std::llround(sums.bytes / sums.calls / static_cast<double>(unit)) * unit
                       : kind.bytes,
          .ranks = kind.ranks,
          .ranks_per_node = kind.ranks_per_node,
          .calls = per_rank(sums.calls),
          .time_s = per_rank(sums.time_s),
          .wait_s = has_waits ? per_rank(sums.wait_s) : std::nullopt,
          .span_s = has_waits ? per_rank(sums.span_s) : std::nullopt,
          .datatype = datatype_name(kind),
          .op = is_reduction(kind.collective) ? std::optional(kind.op) : std::nullopt,
          .placement = kind.placement};
}

}  // namespace collcast::profiler
