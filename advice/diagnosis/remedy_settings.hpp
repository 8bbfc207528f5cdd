#pragma once

#include "collectives/libraries/library.hpp"
#include "models/machine.hpp"
#include "models/measurement.hpp"

namespace collcast::diagnosis {

/// Without the variables that the row's library, version or network would ignore. None at all if
/// the job had set the rest already. `machine` may be null.
Environment settings_that_act(Environment environment, const Measurement& row,
                              const Machine* machine);

}  // namespace collcast::diagnosis
