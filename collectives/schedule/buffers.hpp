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

Elements buffer_length(const Schedule& schedule);

enum class Side : std::uint8_t { input, result };

/// Where the schedule's buffer has one block of a caller's.
struct Holding {
  Range range;
  Rank other = nobody;  ///< Whose block it is; `nobody` if the caller's buffer has only one.
};

/// All of a rank's input, or of its result.
std::vector<Holding> holdings_of(const Schedule& schedule, Rank rank, Side side);

}  // namespace collcast
