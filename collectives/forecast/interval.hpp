#pragma once

#include <map>

#include "collectives/forecast/signs.hpp"
#include "collectives/timing/timing.hpp"

// How much the evidence corrects the physics for one call, and how far off the result may still be.
namespace collcast {

/// One independent reason for a forecast to be off. Forecasts that have the same `key` share it.
struct ErrorSource {
  std::size_t key = 0;
  double deviation = 0;  ///< Of ln(measured / forecast).
};

/// Everything that may put one forecast off, kept so that two forecasts can be compared.
struct ForecastError {
  std::vector<ErrorSource> sources;
  std::optional<Anchoring> anchoring;
  Signs signs;
  std::shared_ptr<const Anchors> anchors;  ///< Keeps alive what `anchoring` points to.
  double log_change = 0;                   ///< ln(physics now / physics as timed)
  double model_deviation = 0;          ///< What the model misses even with the right parameters.
  double parameter_deviation = 0;      ///< From the parameters, each by its share of the time.
  double extrapolation_deviation = 0;  ///< From going beyond the sizes and ranks measured.
};

struct Assessment {
  double log_correction = 0;  ///< ln(forecast / physics)
  /// The 90% interval runs from the forecast divided by the first to it multiplied by the second.
  double lower_factor = 1;
  double upper_factor = 1;
  Basis basis = Basis::physics;
  double doublings_beyond = 0;
  std::vector<std::string> assumed;
  std::shared_ptr<const ForecastError> error;
};

/// What the physics says of one call, in one statistic.
struct PhysicalTime {
  const Schedule& schedule;
  const Timing& timing;  ///< On the machine as it is now.
  Statistic statistic;
  double as_timed_us;  ///< On the machine as it was timed.
};

/// `anchoring` is of the machine as it was timed; nothing if no timings bear on the call.
Assessment assess(const Machine& machine, Model model, const PhysicalTime& call,
                  std::optional<Anchoring> anchoring);

/// Each parameter's share of the time, by the names that `Provenances` use.
std::map<std::string, double> parameter_shares(const Physics& physics, Model model,
                                               const Timing& timing, Statistic statistic);

std::vector<std::string> extrapolation_warnings(const Evidence& evidence, const Call& call);

}  // namespace collcast
