#pragma once

#include <optional>
#include <vector>

#include "advice/tuning/tune.hpp"

namespace collcast {

/// Each end of a 90% interval is wrong this often.
constexpr double risk_of_90 = 0.05;
/// The chance that noise alone leaves any rule in a table. It is well under the 5% that the manual
/// promises, because real noise has longer tails than the normal.
constexpr double risk_of_false_gain = 0.03;

/// Logarithms of times, one from each launch. Samples within a launch are no evidence of each
/// other: they share its placement, its connections and its neighbours.
struct LaunchSamples {
  std::vector<double> untouched;
  std::vector<double> tuned;

  /// Untouched time over tuned time, with Welch's interval, each end of which is wrong with
  /// probability `risk`. Nothing without two launches on each side.
  [[nodiscard]] std::optional<MeasuredGain> gain(double risk = risk_of_90) const;
};

/// Whether launch number `turn` loads the table. The order is ABBA, in which a drift cancels.
constexpr bool is_tuned_turn(int turn) { return turn % 4 == 1 || turn % 4 == 2; }

/// What Student's t exceeds with probability `risk`, below a half, for 1 or more degrees of
/// freedom.
double student_limit(double risk, double freedom);

}  // namespace collcast
