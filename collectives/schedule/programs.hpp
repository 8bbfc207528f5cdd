#pragma once

#include <vector>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// The most messages for which every endpoint's program is written out.
constexpr double max_listed_messages = 1 << 22;

/// An upper bound, as in `Schedule::message_count`.
double messages_of(const Phase& phase);

/// Throws above `max_listed_messages`.
void require_listable(const Schedule& schedule);

/// One endpoint's operations, in order.
Program program_of(const Schedule& schedule, Rank endpoint);

/// Every endpoint's operations. Throws above `max_listed_messages`.
std::vector<Program> all_programs(const Schedule& schedule);

/// Programs with their sends, receives and waits paired up.
struct MatchedPrograms {
  std::vector<Program> programs;
  /// For each operation that has a peer, the number of its message.
  std::vector<std::vector<std::uint32_t>> message_of;
  std::uint32_t messages = 0;
};

MatchedPrograms match_messages(std::vector<Program> programs);

struct Traffic {
  Rank from = 0;
  Rank to = 0;
  std::int64_t messages = 0;
  Bytes bytes = 0;

  bool operator==(const Traffic&) const = default;
};

/// Totals for each pair of endpoints that talk, by sender and then receiver.
std::vector<Traffic> traffic_of(const Schedule& schedule);

}  // namespace collcast
