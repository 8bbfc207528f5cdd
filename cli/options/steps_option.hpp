#pragma once

#include "cli/commands/command.hpp"
#include "collectives/user_algorithms/own_algorithm.hpp"

// A user's own algorithm, as `predict` and `schedule` take it.
namespace collcast::cli {

Flag steps_flag();

struct CheckedAlgorithm {
  OwnAlgorithm algorithm;
  Proof proof;
};

/// Reads a file, its text, or the steps themselves, and tries them on `problem`.
CheckedAlgorithm read_steps_option(const Field& field, const Context& context,
                                   const Problem& problem);

}  // namespace collcast::cli
