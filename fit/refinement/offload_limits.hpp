#pragma once

#include <vector>

#include "fit/timings/observation.hpp"

namespace collcast {

/// Makes the machine's reducing switches able to reach the best rate among the offloaded timings.
/// The refinement cannot: a window is a whole number, and has no gradient.
void open_up_switches(Machine& machine, const std::vector<Observation>& observations);

}  // namespace collcast
