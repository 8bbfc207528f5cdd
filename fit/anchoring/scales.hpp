#pragma once

#include "models/anchors.hpp"

namespace collcast {

/// Sets the deviation of each part of the residual, and the scale of each choice and job, to their
/// most probable values given the residuals. The scales that it is handed are their priors'
/// middles.
void choose_scales(AnchoredCollective& anchors);

}  // namespace collcast
