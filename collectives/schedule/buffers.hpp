#pragma once

#include <vector>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// A range as plain pieces that neither wrap nor skip, in the order they are sent.
std::vector<Range> pieces_of(const Range& range, Elements buffer_count);

/// The part of its buffer that a rank fills before the call.
Range input_range(const Problem& problem, Rank rank);

/// The part of its buffer that holds a rank's result after the call.
Range result_range(const Problem& problem, Rank rank);

}  // namespace collcast
