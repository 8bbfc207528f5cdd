#pragma once

#include <span>
#include <vector>

#include "collectives/timing/pricer.hpp"

namespace collcast {

/// When one segment would pass each edge of a tree, with only a rough allowance for sharing. It
/// tells which edges are alike, and how far apart in time unlike ones are. This is the one pass
/// over all of a large job's ranks, so it keeps plain numbers and no tape.
class TreeTimes {
 public:
  /// A member, and the edge above it.
  struct Place {
    Rank member;
    Rank parent;
    Rank rank;
    Rank children_end;  ///< They begin where the previous place's end.
    /// When the sender comes to the edge. It rises strictly along every chain of dependence.
    double ready_us = 0;
    double finish_us = 0;
  };

  /// Of the phase's first group.
  TreeTimes(Pricer& pricer, const Phase& phase, const Tree& rule);

  const Place& operator[](Rank member) const { return places_[index_of_[member]]; }
  [[nodiscard]] double mean_finish_us() const;
  /// Ranks, from one end to the other.
  [[nodiscard]] const std::vector<Rank>& longest_path() const { return longest_path_; }
  /// A node's ranks each have parents or children elsewhere, so they use its link together.
  [[nodiscard]] bool is_interleaved() const { return edges_per_link_ > 0; }

 private:
  void list_members(const Layout& layout, const Phase& phase, const TreeShape& shape);
  std::span<Place> children_of(std::size_t index);
  [[nodiscard]] double shared_us(const Price& price, Rank at_once) const;
  void gather_at(std::size_t index, Pricer& pricer, const Tree& rule);
  void spread_from(std::size_t index, Pricer& pricer, const Tree& rule);
  void trace_longest_path(bool upward);

  std::vector<Place> places_;  ///< In breadth-first order.
  std::vector<Rank> index_of_;
  std::vector<Rank> longest_path_;
  double edges_per_link_ = 0;  ///< 0 unless it is interleaved.
};

}  // namespace collcast
