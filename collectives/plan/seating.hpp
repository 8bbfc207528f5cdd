#pragma once

#include <span>

#include "models/call.hpp"

namespace collcast {

/// Where one rank is. The numbers only tell nodes and racks apart.
struct RankSite {
  std::uint64_t node = 0;
  std::uint64_t rack = 0;
};

/// A communicator's members, numbered afresh node by node and rack by rack. A plan's schedules run
/// on these seats, so that neighbours in a ring or a tree are near each other under any mapping.
class Seating {
 public:
  explicit Seating(std::span<const RankSite> members);
  Seating(const Seating&) = delete;
  Seating& operator=(const Seating&) = delete;

  /// The communicator as a rule describes it.
  Layout as_placed;
  /// That of the seats. It refers to this object.
  Layout layout;
  std::vector<Rank> member_at;
  std::vector<Rank> seat_of;
  bool is_in_order = true;  ///< Each member's seat is its own number.

 private:
  std::vector<Rank> node_starts_;
};

}  // namespace collcast
