#include "fit/refinement/calibration.hpp"
#include "models/statistics.hpp"

namespace collcast {

double deviation_of(const std::vector<double>& log_ratios) {
  std::vector<double> sizes = log_ratios;
  for (double& size : sizes) size = std::abs(size);
  return sizes.empty() ? 0 : quantile(sizes, 0.9) / z_90;
}

std::vector<Calibration> calibrate_algorithms(const std::vector<Target>& targets,
                                              const Refinement& refinement) {
  std::map<std::tuple<Collective, std::string, Statistic>, std::vector<double>> errors;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const Target& target = targets[index];
    if (target.observation.level) continue;
    errors[{target.schedule.problem.collective, target.schedule.algorithm,
            target.observation.row.statistic}]
        .push_back(refinement.held_out[index]);
  }
  std::vector<Calibration> calibrations;
  calibrations.reserve(errors.size());
  for (const auto& [key, each] : errors)
    calibrations.push_back(
        {std::get<0>(key), std::get<1>(key), std::get<2>(key), deviation_of(each)});
  return calibrations;
}

}  // namespace collcast
