#pragma once

#include "collectives/plan/planned_schedule.hpp"

// What became of a program's calls under a plan.
namespace collcast {

/// Calls whose times may be compared: their sizes are within an eighth of each other.
struct LikeCalls {
  PlannedCall call;
  Rank ranks = 0;
  Rank ranks_per_node = 0;
  Placement placement = Placement::block;
  Bytes from_bytes = 0;

  static LikeCalls of(PlannedCall call, const Layout& layout, Bytes bytes);
  auto operator<=>(const LikeCalls&) const = default;
  [[nodiscard]] Layout layout() const { return {ranks, ranks_per_node, 0, placement}; }
};

/// Like calls that went the same way. Each communicator's first rank counts its calls.
struct CallOutcomes {
  static constexpr std::size_t most_times = 15;

  LikeCalls calls;
  std::int32_t rule = -1;  ///< With `choice`, its place in the plan.
  std::int32_t choice = 0;
  std::optional<PassedOn> passed_on;
  std::int64_t count = 0;
  ByteInterval bytes{max_bytes, 0};
  std::uint32_t timed = 0;
  std::array<float, most_times> times_us{};  ///< The slowest rank's, in a trial.

  [[nodiscard]] auto key() const { return std::tuple(calls, rule, choice, passed_on); }
  void add(const CallOutcomes& more);
};

/// One for each key, in order.
std::vector<CallOutcomes> merged(std::vector<CallOutcomes> all);

/// What ran, or why the call was passed on.
std::string describe(const CallOutcomes& outcomes, const Plan& plan);

/// A line for each range of sizes that went one way.
std::string describe_outcomes(const std::vector<CallOutcomes>& all, const Plan& plan);

/// The file in which the preloaded library leaves them.
std::string outcomes_to_bytes(const std::vector<CallOutcomes>& all);
/// Nothing if the file is not whole.
std::optional<std::vector<CallOutcomes>> outcomes_from_bytes(std::string_view bytes);

}  // namespace collcast
