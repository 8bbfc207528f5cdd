#pragma once

#include "models/machine.hpp"
#include "models/parameter.hpp"

namespace collcast {

/// The run that would show a parameter's value, in words.
std::string how_to_measure(const Parameter& parameter);

/// The one measurement that would narrow a fitted machine's intervals most, in words. It is judged
/// on short, middling and long calls in the largest job that was timed, and in one four times that.
std::string most_helpful_measurement(const Machine& machine);

}  // namespace collcast
