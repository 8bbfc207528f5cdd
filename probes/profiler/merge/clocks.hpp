#pragma once

#include <vector>

namespace collcast::profiler {

/// Turns one node's time into the job's.
class ClockOffset {
 public:
  /// At `own_s` this node's clock seemed to be `offset_s` behind.
  struct Sighting {
    double own_s = 0;
    double offset_s = 0;
  };

  /// Follows the drift of the sightings, and not their scatter. There must be at least one.
  explicit ClockOffset(std::vector<Sighting> sightings);

  [[nodiscard]] double common_s(double own_s) const;

 private:
  [[nodiscard]] double on_line(double own_s) const { return drift_ * (own_s - knots_[0].own_s); }

  double drift_ = 0;
  std::vector<Sighting> knots_;  ///< By time, with the drift taken off.
};

}  // namespace collcast::profiler
