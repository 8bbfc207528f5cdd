#include "models/trust.hpp"

#include <algorithm>

#include "models/anchors.hpp"

namespace collcast {

void Trust::replace_switches(const Trust& other) {
  const auto is_about_switches = [](const auto& entry) {
    return entry.first.starts_with("in_network");
  };
  const auto is_offloaded = [](const auto& each) {
    return each.algorithm.starts_with("innetwork");
  };
  std::erase_if(parameters, is_about_switches);
  std::erase_if(calibrations, is_offloaded);
  if (anchors) {
    const auto kept = std::make_shared<Anchors>(*anchors);
    for (AnchoredCollective& each : kept->collectives) std::erase_if(each.choices, is_offloaded);
    std::erase_if(kept->collectives, [](const auto& each) { return each.choices.empty(); });
    anchors = kept;
  }
  std::ranges::copy_if(other.parameters, std::inserter(parameters, parameters.end()),
                       is_about_switches);
}

}  // namespace collcast
