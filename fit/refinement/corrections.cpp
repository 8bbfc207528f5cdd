#include <set>

#include "collectives/forecast/interval.hpp"
#include "fit/refinement/calibration.hpp"

namespace collcast {
namespace {

/// A correction must remove this share of the cross-validated error to be kept.
constexpr double least_gain = 0.1;
constexpr double largest_correction = 1;
constexpr std::size_t most_stored = 400;

/// Each residual less the correction learned without its rank count or, if there is only one,
/// without itself.
std::vector<double> cross_validated(const std::vector<Residual>& residuals,
                                    const std::vector<double>& held_out) {
  const bool one_scale = std::ranges::all_of(
      residuals, [&](const Residual& each) { return each.ranks == residuals[0].ranks; });
  std::vector<double> errors;
  std::vector<Residual> others;
  for (std::size_t index = 0; index < residuals.size(); ++index) {
    const Residual& point = residuals[index];
    others.clear();
    std::ranges::copy_if(residuals, std::back_inserter(others), [&](const Residual& other) {
      return one_scale ? &other != &point : other.ranks != point.ranks;
    });
    errors.push_back(held_out[index] - smooth_residuals(others, point.bytes, point.ranks));
  }
  return errors;
}

std::vector<double> magnitudes(std::vector<double> values) {
  for (double& value : values) value = std::abs(value);
  return values;
}

}  // namespace

double deviation_of(const std::vector<double>& log_ratios) {
  return log_ratios.empty() ? 0 : quantile(magnitudes(log_ratios), 0.9) / z_90;
}

std::vector<Calibration> calibrate_algorithms(const std::vector<Target>& targets,
                                              const Refinement& refinement) {
  std::map<std::tuple<Collective, std::string, Statistic>, std::vector<std::size_t>> groups;
  std::vector<double> all_errors;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const Target& target = targets[index];
    if (target.observation.level) continue;
    groups[{target.schedule.problem.collective, target.schedule.algorithm,
            target.observation.row.statistic}]
        .push_back(index);
    all_errors.push_back(refinement.held_out[index]);
  }
  std::vector<Calibration> calibrations;
  for (const auto& [key, members] : groups) {
    std::vector<Residual> residuals;
    std::vector<double> errors;
    const std::size_t kept = std::min(members.size(), most_stored);
    for (std::size_t part = 0; part < kept; ++part) {
      const std::size_t index = members[part * members.size() / kept];
      const Problem& problem = targets[index].schedule.problem;
      residuals.push_back(
          {problem.bytes(), problem.ranks(),
           std::clamp(refinement.residuals[index], -largest_correction, largest_correction)});
      errors.push_back(refinement.held_out[index]);
    }
    const std::vector<double> corrected = cross_validated(residuals, errors);
    const bool helps =
        mean_of(magnitudes(corrected)) < (1 - least_gain) * mean_of(magnitudes(errors));
    // A few points say little about an algorithm's own error, so all algorithms' error counts as
    // some more.
    constexpr double pooled_points = 5;
    const double own_share =
        static_cast<double>(kept) / (static_cast<double>(kept) + pooled_points);
    const double error =
        std::lerp(deviation_of(all_errors), deviation_of(helps ? corrected : errors), own_share);
    calibrations.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key),
                            std::min(error, 5.0), helps ? residuals : std::vector<Residual>()});
  }
  return calibrations;
}

}  // namespace collcast
