#pragma once

#include "advice/applications/whatif.hpp"
#include "models/training_trace.hpp"

namespace collcast {

struct StepSide {
  const Machine& machine;
  const Scenario& scenario;
};

/// `what_if` for a training job. The run is one step, the mean of those traced; the calls' counts
/// and times are of all of them. A larger job has more data-parallel replicas. `switches` are those
/// to offer where the machine has none.
WhatIf what_if_training(const TrainingTrace& trace, const StepSide& side, const StepSide* other,
                        const Switches& switches);

}  // namespace collcast
