#pragma once

#include <map>

#include "fit/timings/observation.hpp"

namespace collcast {

/// A timing with the schedule that is thought to have run.
struct Target {
  Observation observation;
  Schedule schedule;  ///< Empty for a ping-pong.
};

/// The time of a target and its sensitivities; nothing if it is too costly.
std::optional<Timing> time_target(const Machine& machine, Model model, const Target& target,
                                  const Effort& effort);

/// Enough to steer a fit by, at a fraction of the cost of a forecast.
constexpr Effort rough_effort{.simulated = 256, .swept = 1 << 12};

/// The robust loss that the fit gives to a forecast that is out by this logarithm.
double misfit(double log_ratio);

struct Refinement {
  Machine machine;
  double cost = 0;                ///< Misfit plus prior.
  std::vector<double> residuals;  ///< ln(measured / forecast) of each target.
  std::vector<double> held_out;   ///< The same had the target been left out, to first order.
  /// For each parameter that was adjusted, the deviation of its logarithm before and after.
  std::map<std::string, std::pair<double, double>> deviations;
  std::map<std::string, double>
      shares;  ///< The largest share of any collective's time that each has.
};

/// `rough` is enough to compare two starts.
enum class Thoroughness : std::uint8_t { rough, full };

/// Adjusts the physical parameters of `model` so that the predictor matches the targets: Ceres,
/// with a robust loss, bounds and priors, and a Jacobian from the predictor's sensitivities.
Refinement refine(const Machine& start, Model model, const std::vector<Target>& targets,
                  Thoroughness thoroughness = Thoroughness::full);

}  // namespace collcast
