#pragma once

#include "advice/selection/candidates.hpp"

namespace collcast {

/// A library builds some defaults from other collectives, which follow its table too. This leaves
/// to the default the sizes at which a rule would slow such a call notably, and takes lesser losses
/// off the rule's gain. `options` are those that the table was selected with.
void spare_other_calls(SelectionTable& table, const Forecaster& forecaster,
                       const SelectOptions& options);

}  // namespace collcast
