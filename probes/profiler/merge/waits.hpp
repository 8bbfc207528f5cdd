#pragma once

#include <map>
#include <unordered_map>

#include "probes/profiler/merge/clocks.hpp"
#include "probes/profiler/record/record.hpp"

namespace collcast::profiler {

/// Finds how much of each kind of call was waiting, from the calls that all their ranks stamped.
/// Give it every rank's stamps with `meet`, and then again with `measure`.
class Waits {
 public:
  void meet(const RankFacts& rank, const std::vector<Stamp>& stamps);
  /// `kinds` has the rank count and layout of each of the rank's groups.
  void measure(const RankFacts& rank, const std::vector<Stamp>& stamps,
               const std::vector<CallKind>& kinds);

  /// Of one call, as means over its ranks.
  struct Typical {
    double busy_s = 0;  ///< A rank's time in it, once the last rank has come.
    double span_s = 0;  ///< From then until the last rank leaves.
  };
  /// From calls of that size or else of a like one; nothing if none was stamped.
  [[nodiscard]] std::optional<Typical> typical(const CallKind& kind) const;

  /// False if the nodes' times could not be compared, or gave an order that cannot have been.
  [[nodiscard]] bool are_reliable() const;

 private:
  struct Meeting {
    double first_seen_out_s = 0;  ///< When the first of its ranks that was read left it.
    double last_in_s = 0;
    double last_out_s = 0;
    Rank ranks = 0;
  };
  struct Sums {
    double calls = 0;
    Typical seconds;
  };

  ClockOffset align(const RankFacts& rank, const std::vector<Stamp>& stamps);

  std::optional<double> wall_offset_s_;  ///< Of the first clock, which is the job's.
  std::map<std::uint64_t, ClockOffset> clocks_;
  std::unordered_map<std::uint64_t, Meeting> meetings_;
  std::map<CallKind, Sums> sums_;
  bool rests_on_time_of_day_ = false;
  double stamped_s_ = 0;
  double impossible_s_ = 0;
};

}  // namespace collcast::profiler
