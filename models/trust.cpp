#include "models/trust.hpp"

#include <algorithm>

namespace collcast {

void Trust::replace_switches(const Trust& other) {
  const auto is_about_switches = [](const auto& entry) {
    return entry.first.starts_with("in_network");
  };
  std::erase_if(parameters, is_about_switches);
  std::erase_if(calibrations,
                [](const Calibration& each) { return each.algorithm.starts_with("innetwork"); });
  std::ranges::copy_if(other.parameters, std::inserter(parameters, parameters.end()),
                       is_about_switches);
}

}  // namespace collcast
