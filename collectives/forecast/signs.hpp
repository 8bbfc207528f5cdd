#pragma once

#include "collectives/forecast/anchoring.hpp"
#include "models/learned_priors.hpp"

// What a user's own timings show of how the physics fails near one call. Each sign is a logarithm.
// How much it counts was learnt from many clusters, and is in `learned_priors.hpp`.
namespace collcast {

/// That the call will take longer than its forecast or, if negative, less. All are 0 where the
/// physics gave the timings back.
struct Leanings {
  double line_beyond_jobs = 0;   ///< A line through the two largest jobs, against the forecast.
  double residual_trend = 0;     ///< The physics' miss from one of them to the other, carried on.
  double fuller_nodes = 0;       ///< Doublings of the ranks on a node.
  double roughness = 0;          ///< A curve with cliffs has more of them in store.
  double line_between_jobs = 0;  ///< If it is above the forecast.
  double quicker_job = 0;  ///< Of the two around the call. The slower was more likely disturbed.
  double line_between_sizes = 0;

  [[nodiscard]] std::array<double, learned::leanings.size()> all() const {
    return {line_beyond_jobs,  residual_trend, fuller_nodes,      roughness,
            line_between_jobs, quicker_job,    line_between_sizes};
  }
};

/// That one end of its interval must lie farther out. None is negative.
struct Doubts {
  double other_job = 0;     ///< 1 in a job that was not timed.
  double by_the_model = 0;  ///< There, the end that the anchors and the parameters give.
  double doublings = 0;     ///< Of the ranks, from the nearest job.
  double fuller_nodes = 0;
  double backtest = 0;  ///< How far the physics missed the nearest job, given the next.
  double line = 0;      ///< A plain line through the timings lies on this side.
  double correction = 0;
  double between_jobs = 0;  ///< What the residuals on the two sides differ by.
  double between_sizes = 0;
  double lone_job = 0;   ///< The root of the doublings, if no second job allows a backtest.
  double size_gap = 0;   ///< From the nearest size that was timed.
  double few_cores = 0;  ///< 1 if all timings are of a few cores, which may have shared a cache.

  [[nodiscard]] std::array<double, learned::doubts.size()> all() const {
    return {other_job,  by_the_model, doublings,     fuller_nodes, backtest, line,
            correction, between_jobs, between_sizes, lone_job,     size_gap, few_cores};
  }
};

struct Signs {
  Leanings leanings;
  Doubts below;
  Doubts above;

  [[nodiscard]] double log_shift() const;
};

/// `log_time` is that of the forecast so far, and `log_correction` its part from the anchors.
Signs read_signs(const Anchoring& anchoring, double log_time, double log_correction);

/// The logarithm of the factor from a forecast to one end of its interval.
double learned_reach(const Doubts& doubts, double learned::Doubt::*side, double by_the_model);

}  // namespace collcast
