#pragma once

#include <vector>

#include "collectives/timing/pricer.hpp"

namespace collcast {

/// When one segment would pass each edge of a tree, with only a rough allowance for sharing. It
/// tells which edges are alike, and how far apart in time unlike ones are. An edge has the number
/// of the member below it.
struct TreeTimes {
  /// Of the phase's first group. `pricer` should have no tape.
  TreeTimes(Pricer& pricer, const Phase& phase, const Tree& rule);

  std::vector<Rank> parents;
  /// When the sender comes to the edge. It rises strictly along every chain of dependence.
  std::vector<double> ready_us;
  std::vector<float> finish_us;  ///< Of each member.
  std::vector<Rank> longest_path;
  /// A node's ranks each have parents or children elsewhere, so they use its link together.
  bool is_interleaved = false;
};

}  // namespace collcast
