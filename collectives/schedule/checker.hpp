#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// The checker's work grows with the cube of the ranks.
constexpr Rank max_checked_ranks = 512;
/// The same for a schedule with `PairPlaces`.
constexpr Rank max_checked_pairs_ranks = 128;

/// Throws above `max_checked_ranks`.
void require_checkable(Rank ranks);

/// Runs the programs on symbols. Returns the first fault found, or nothing if it has proved that
/// - they finish even when every send waits for its receive, and leave no message unmatched;
/// - every result holds exactly the contributions that it should, each once;
/// - for an operation that does not commute, those are combined in rank order;
/// - in a Barrier, no rank leaves before it has heard of every other.
std::optional<std::string> find_fault(const Schedule& schedule, std::vector<Program> programs);

/// An element of a result, and a rank whose contribution to it is missing, repeated or misplaced.
struct WrongResult {
  Rank rank = 0;
  Elements element = 0;
  Rank contributor = 0;
};

struct ScheduleFault {
  std::string text;
  std::optional<WrongResult> result;  ///< If the programs finish.
};

/// As `find_fault`, for a caller that traces the fault to its cause.
std::optional<ScheduleFault> first_fault(const Schedule& schedule, std::vector<Program> programs);

/// Whether all ranks combine the operands in one way, so that their sums are rounded alike.
bool gives_identical_results(const Schedule& allreduce);

}  // namespace collcast
