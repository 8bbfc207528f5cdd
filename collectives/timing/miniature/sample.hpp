#pragma once

#include <set>
#include <vector>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// A job is sampled by tiles. A tile is a node, or a slice of one that has very many ranks.
class Tiling {
 public:
  explicit Tiling(const Schedule& schedule);

  [[nodiscard]] Rank count() const { return layout_.nodes() * per_node_; }
  [[nodiscard]] Rank size() const { return size_; }
  [[nodiscard]] bool splits_nodes() const { return per_node_ > 1; }
  /// A node's switch lies in its first tile, and the network's in none.
  [[nodiscard]] Rank tile_of(Rank endpoint) const;
  [[nodiscard]] Rank position_of(Rank rank) const { return layout_.core_of(rank) % size_; }
  void append_ranks(Rank tile, std::vector<Rank>& ranks) const;
  /// Whether a group of the phase reaches beyond one tile. The first and the last stand for all.
  [[nodiscard]] bool is_spanned_by(const Phase& phase) const;

 private:
  Layout layout_;
  Rank node_switches_;
  Rank per_node_;
  Rank size_;
};

/// A sampled endpoint's part in a phase.
struct Participant {
  Rank group;
  Rank member;
  Rank rank;
  Rank actor;
};

/// The endpoints that are simulated, numbered as actors: first the ranks, then the switches.
class Sample {
 public:
  /// Everyone.
  explicit Sample(const Schedule& schedule);
  /// The `special` tiles, which stand for themselves, and about `others` that stand for the rest,
  /// in runs of neighbours spread over the job.
  Sample(const Schedule& schedule, const std::set<Rank>& special, Rank others);

  [[nodiscard]] const Tiling& tiling() const { return tiling_; }
  [[nodiscard]] bool is_whole() const { return first_actor_.empty(); }
  [[nodiscard]] Rank ranks() const { return ranks_; }
  [[nodiscard]] Rank actors() const { return actors_; }
  /// `nobody` if it is left out.
  [[nodiscard]] Rank actor_of(Rank endpoint) const {
    return is_whole() ? endpoint : find_actor(endpoint);
  }
  /// How many ranks each sampled rank stands for.
  [[nodiscard]] std::vector<double> weights() const;
  /// By group, and then by member.
  [[nodiscard]] std::vector<Participant> participants_in(const Phase& phase) const;

 private:
  [[nodiscard]] Rank find_actor(Rank endpoint) const;

  Tiling tiling_;
  Rank job_ranks_;
  Rank ranks_;
  Rank actors_;
  std::vector<Rank> endpoints_;
  std::vector<Rank> first_actor_;  ///< Of each tile.
  std::vector<bool> is_special_;   ///< Of each sampled rank.
};

/// A sequence that fills [0, 1) evenly, and keeps step with no pattern of small period.
double evenly_scattered(std::int64_t index);

}  // namespace collcast
