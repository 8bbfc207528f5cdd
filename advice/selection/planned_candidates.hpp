#pragma once

#include "collectives/forecast/forecaster.hpp"

// Which choices a plan may name.
namespace collcast {

/// For a blocking call: our algorithms, each with the radices, leaders and segments worth a
/// forecast.
std::vector<Choice> planned_candidates(const Forecaster& forecaster, const Problem& problem);

struct SteeredChoice {
  Choice choice;
  Ratio gain;
};

/// For a non-blocking call: the quickest algorithm that the library's controls can name, if that is
/// all but sure to beat its default.
std::optional<SteeredChoice> steered_choice(const Forecaster& forecaster, const Problem& problem);

}  // namespace collcast
