#pragma once

#include <functional>
#include <random>

#include "probes/mpi/world.hpp"

namespace collcast::probe {

double now_us();

/// Waits without sleeping, so that the core stays warm, but lets others run.
void pause_for(double duration_us);

/// One thing to time.
struct Trial {
  Measurement label;
  /// Does it `repeats` times and returns the mean; ranks that time nothing return 0.
  std::function<double(int repeats)> run;
  double quantile = 0.5;  ///< Of the samples, to report.
};

struct SamplingPlan {
  double budget_s = 10;
  int least_samples = 5;  ///< Before a median may count as stable.
  unsigned seed = 1;
  std::string title;  ///< For the progress lines.
};

/// Times the trials in rounds, each in a new random order, until every median is stable or the
/// budget ends. A sample is the slowest rank's. `report` gets each result as soon as it is final.
void sample(const Communicator& ranks, const std::vector<Trial>& trials, const SamplingPlan& plan,
            const std::function<void(const Measurement&)>& report);

/// The same for trials that are to be set against each other, and warm themselves up. All are timed
/// in every round, and whatever slows a whole round is divided out.
void compare(const Communicator& ranks, const std::vector<Trial>& trials, const SamplingPlan& plan,
             const std::function<void(const Measurement&)>& report);

/// What each call of `action` takes once all ranks have been repeating it for a while.
double steady_us(const Communicator& ranks, const std::function<void()>& action);

/// The time of `action`, less that of reading the clock.
double time_us(const std::function<void()>& action);

}  // namespace collcast::probe
