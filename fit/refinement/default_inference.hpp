#pragma once

#include "fit/timings/observation.hpp"

namespace collcast {

/// Textbook defaults from which to start a search: flat ones, and where nodes have several ranks,
/// also ones through leaders.
std::vector<std::vector<InferredDefault>> first_guesses(const std::vector<Observation>& opaque);

/// For each collective, the algorithms and size ranges that explain the `opaque` timings best on
/// this machine.
std::vector<InferredDefault> infer_defaults(const Machine& machine,
                                            const std::vector<Observation>& opaque);

}  // namespace collcast
