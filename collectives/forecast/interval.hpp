#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "collectives/algorithms/choice.hpp"
#include "collectives/forecast/basis.hpp"
#include "collectives/timing/timing.hpp"
#include "models/statistics.hpp"

namespace collcast {

struct ForecastError;

/// How far one forecast can be trusted. Deviations are those of ln(measured / forecast).
struct Assessment {
  double log_correction = 0;
  double model_deviation = 0;          ///< What the model misses even with the right parameters.
  double parameter_deviation = 0;      ///< From the parameters, each by its share of the time.
  double extrapolation_deviation = 0;  ///< From going beyond the sizes and ranks measured.
  std::vector<std::string> assumed;
  Basis basis = Basis::physics;
  double doublings_beyond = 0;
  std::shared_ptr<const ForecastError> error;
  double slowdown_deviation = 0;  ///< From causes that can only make the call slower.
  /// Timings of a shorter and of a longer message limit each side's deviation.
  double most_deviation_below = std::numeric_limits<double>::infinity();
  double most_deviation_above = std::numeric_limits<double>::infinity();

  /// The three deviations that reach to both sides, together.
  [[nodiscard]] double even_deviation() const {
    return std::hypot(model_deviation, parameter_deviation, extrapolation_deviation);
  }
  /// The 90% interval starts at the forecast divided by this.
  [[nodiscard]] double interval_factor() const {
    return std::exp(z_90 * std::min(even_deviation(), most_deviation_below));
  }
  /// It ends at the forecast multiplied by this.
  [[nodiscard]] double upper_factor() const {
    return std::exp(
        z_90 * std::min(std::hypot(even_deviation(), slowdown_deviation), most_deviation_above));
  }
};

/// Each parameter's share of the time, by the names that `Trust` uses.
std::map<std::string, double> parameter_shares(const Machine& machine, Model model,
                                               const Timing& timing, Statistic statistic);

Assessment assess(const Machine& machine, Model model, const Schedule& schedule,
                  const Timing& timing, Statistic statistic);

/// The same where the library was asked for `choice`, and runs `schedule` for it.
Assessment assess(const Machine& machine, Model model, const Problem& problem, const Choice& choice,
                  const Schedule& schedule, const Timing& timing, Statistic statistic);

/// The correction of a version 1 file: a weighted mean of the residuals near a size and rank count,
/// which fades to 0 away from them.
double smooth_residuals(const std::vector<Residual>& residuals, Bytes bytes, Rank ranks);

std::vector<std::string> extrapolation_warnings(const Machine& machine, const Problem& problem);

}  // namespace collcast
