#pragma once

#include "models/machine.hpp"
#include "models/measurement.hpp"

namespace collcast {

/// Takes the timings of the sparse kernel out of `rows`. Nothing if none is of one core's stream.
std::optional<Compute> extract_compute(std::vector<Measurement>& rows);

}  // namespace collcast
