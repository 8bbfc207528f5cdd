#pragma once

#include <map>
#include <optional>

#include "models/profile.hpp"

namespace collcast::profiler {

enum class ElementKind : std::uint8_t { none, integer, real, complex, pair, derived };

/// What makes calls one row of the profile.
struct CallKind {
  Bytes bytes = 0;
  /// Names the communicator's ranks, until the merge puts their layout in its place. 0: unknown.
  std::uint64_t members = 0;
  Collective collective = Collective::barrier;
  ElementKind element = ElementKind::none;
  std::uint8_t element_bytes = 0;
  Op op = Op::sum;
  Rank ranks = 1;
  Rank ranks_per_node = 1;
  Placement placement = Placement::block;
  bool is_rounded = false;  ///< `bytes` is the start of a range of sizes.

  auto operator<=>(const CallKind&) const = default;
};

struct Amounts {
  double calls = 0;
  double bytes = 0;
  double time_s = 0;

  Amounts& operator+=(const Amounts& more);
};

/// Sums of calls by kind, in bounded memory: past `most_rows`, the rows that took least time are
/// merged with those of a like size.
class Tally {
 public:
  static constexpr std::size_t most_rows = max_profile_entries;

  void add(const CallKind& kind, const Amounts& amounts);

  [[nodiscard]] const std::map<CallKind, Amounts>& rows() const { return rows_; }

 private:
  void shrink();

  std::map<CallKind, Amounts> rows_;
};

}  // namespace collcast::profiler
