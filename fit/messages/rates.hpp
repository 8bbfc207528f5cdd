#pragma once

#include "models/machine.hpp"
#include "models/measurement.hpp"

// Bandwidth tests, many pairs at once and ring shifts, in the terms that a fit knows.
namespace collcast {

/// Adds the ping-pongs, gaps and exchanges that such rows imply, at each level that lacks its own.
/// An added row's `algorithm` names the kind that it came from. Every such row must have a level.
void add_implied_rows(std::vector<Measurement>& rows, const Machine& base,
                      std::vector<std::string>& assumed);

/// How many of the row's messages cross one node's network, or its memory, at the same time.
Rank messages_sharing(const Measurement& row);

/// What the machine says of a row that times messages at `level`.
double message_time_us(const Machine& machine, std::size_t level, const Measurement& row);

}  // namespace collcast
