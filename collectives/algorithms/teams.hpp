#pragma once

#include <string_view>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// The ranks of every node, divided into teams of adjacent ranks. A team's first rank leads it.
class Teams {
 public:
  /// `per_node` teams of nearly equal size, or one for each rank where a node has fewer.
  static Teams balanced(const Layout& layout, Rank per_node) { return {layout, per_node, 0}; }
  static Teams by_socket(const Layout& layout);

  [[nodiscard]] Rank count() const;
  /// The most teams on any node.
  [[nodiscard]] Rank per_node() const { return teams_among(layout_.ranks_on(0)); }
  /// The leaders, node by node.
  [[nodiscard]] RankMap leaders() const;

  /// Appends `algorithm` of `collective` on `part`, run within every team with `root` as its root.
  void within_each(Schedule& schedule, Collective collective, std::string_view algorithm,
                   const Range& part, Rank root = 0) const;
  /// The same, run among the leaders of every node.
  void among_leaders_of_each_node(Schedule& schedule, Collective collective,
                                  std::string_view algorithm) const;

 private:
  struct NodeRun {
    Rank first_node;
    Rank nodes;
    Rank ranks;  ///< On each.
  };

  Teams(const Layout& layout, Rank per_node, Rank team_size);
  [[nodiscard]] Rank teams_among(Rank ranks) const;
  [[nodiscard]] Range cores_of(Rank ranks, Rank team) const;

  Layout layout_;
  Rank per_node_;
  Rank team_size_;             ///< 0 if the teams are balanced.
  std::vector<NodeRun> runs_;  ///< The fullest nodes first.
};

/// The schedule of `algorithm` on `ranks` ranks and `count` elements, with `outer`'s type and
/// options.
Schedule build_inner(const Problem& outer, Collective collective, std::string_view algorithm,
                     Rank ranks, Elements count, Rank root = 0);

}  // namespace collcast
