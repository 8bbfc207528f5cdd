#pragma once

#include <bit>

#include "collectives/schedule/schedule.hpp"

// Who talks to whom: the pieces that several algorithms are made of.
namespace collcast {

constexpr Rank wrap(std::int64_t rank, Rank ranks) {
  const std::int64_t rest = rank % ranks;
  return static_cast<Rank>(rest < 0 ? rest + ranks : rest);
}

constexpr Rank power_of_two_floor(Rank ranks) {
  return static_cast<Rank>(std::bit_floor(static_cast<std::uint32_t>(ranks)));
}

constexpr int log2_floor(Rank ranks) {
  return std::countr_zero(std::bit_floor(static_cast<std::uint32_t>(ranks)));
}
constexpr int log2_ceil(Rank ranks) {
  return std::countr_zero(std::bit_ceil(static_cast<std::uint32_t>(ranks)));
}

/// Part `index` of `whole` cut into `parts`; the first parts take the remainder.
constexpr Range part_of(const Range& whole, std::int64_t parts, std::int64_t index) {
  const Elements each = whole.count / parts;
  const Elements remainder = whole.count % parts;
  return {whole.first + index * each + std::min(index, remainder),
          each + (index < remainder ? 1 : 0)};
}

/// Elements in a segment, rounded as Open MPI does; 0 if the message is not cut.
Elements segment_length(const Problem& problem);

/// The radix asked for, or 4, the default of Open MPI and UCC.
int radix_of(const Problem& problem);

/// Member 0 is `root`, and the rest follow it round the ranks.
RankMap rotated(Rank root, Rank ranks);

Phase one_message(Rank from, Rank to, const Range& range);
Phase local_copy_at(Rank rank, Elements count);

/// Each member sends `block(step, member)` to the next, `steps` times.
Steps ring_steps(Rank members, std::int64_t steps,
                 std::function<Range(std::int64_t step, Rank member)> block, SizeBounds sizes,
                 Arrival arrival);

/// In step s each member sends `sent(s, member)` to the member `offset(s)` further on.
Steps shift_steps(Rank members, std::int64_t steps, std::function<Rank(std::int64_t step)> offset,
                  std::function<Range(std::int64_t step, Rank member)> sent);

/// In step s each of 2^k members exchanges with the one that differs from it in bit s.
Steps doubling_steps(Rank members, std::function<Range(int step, Rank member)> sent, bool reduces);

/// Brings the ranks down to a power of two: of each of the first `extra` pairs, one rank sits out.
struct Fold {
  Fold(Rank ranks, bool odd_stays)
      : survivors(power_of_two_floor(ranks)), extra(ranks - survivors), kept(odd_stays ? 1 : 0) {}

  [[nodiscard]] Rank rank_of(Rank survivor) const {
    return survivor < extra ? 2 * survivor + kept : survivor + extra;
  }
  [[nodiscard]] RankMap map() const;
  /// Each rank that sits out sends `range` to its partner.
  [[nodiscard]] Steps hand_in(const Range& range, Arrival arrival) const;
  /// Each rank that sat out gets `range(its rank)` from its partner.
  [[nodiscard]] Steps hand_back(std::function<Range(Rank)> range) const;

  Rank survivors;
  Rank extra;
  Rank kept;  ///< Parity of the rank that stays.
};

/// The top serves `order(0)`, `order(1)`, ... `order(count - 1)` itself.
TreeShape star_tree(Rank members, Rank top, Rank count, std::function<Rank(Rank)> order);
/// Member 0 serves the others in ascending order.
TreeShape star_tree(Rank members);
TreeShape chain_tree(Rank members, int chains);
/// Open MPI's: level L holds the members from 2^L - 1, whose children are 2^L and 2^(L+1) further
/// on.
TreeShape binary_tree(Rank members);
/// Each subtree is a run of members, topped by its last.
TreeShape in_order_binary_tree(Rank members);
/// The parent has the lowest non-zero digit cleared, so each subtree is a run of members.
TreeShape knomial_tree(Rank members, int radix, bool largest_first);
/// The parent has the highest set bit cleared.
TreeShape high_bit_binomial_tree(Rank members);

/// `whole` is reduced towards the top.
Tree reduce_up(TreeShape shape, const Range& whole, Elements segment = 0);
/// `whole` is copied from the top to everyone, to all of a member's children at once.
Tree broadcast_down(TreeShape shape, const Range& whole, Elements segment = 0);

}  // namespace collcast
