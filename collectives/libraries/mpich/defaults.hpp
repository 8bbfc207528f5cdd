#pragma once

#include "collectives/libraries/picks.hpp"

namespace collcast::mpich {

/// The built-in selection tree, as it applies to ranks that the device does not split by node.
Picks generic_picks(const Problem& problem);

}  // namespace collcast::mpich
