#pragma once

#include <functional>

#include "advice/diagnosis/series.hpp"

// Tells a real change between two runs from their noise.
namespace collcast::diagnosis {

/// By how much two healthy launches may differ at this size.
double launch_factor(const Series& series, const Sample& sample);

struct Change {
  Sample* sample = nullptr;
  double launch_factor = 1;
  double log_ratio = 0;
  double own_deviation = 0;  ///< From the spread of both runs' samples.
};

/// Calls `mark` on the changes in the direction of `sign` that are more than noise.
void for_each_real_change(const std::vector<Change>& changes, double sign,
                          const std::function<void(Sample&)>& mark);

}  // namespace collcast::diagnosis
