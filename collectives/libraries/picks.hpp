#pragma once

#include <limits>
#include <string>
#include <vector>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/choice.hpp"

// What the libraries' defaults and settings are written with.
namespace collcast {

constexpr Bytes any_size = std::numeric_limits<Bytes>::max();

/// The algorithm for sizes below `below`, which is in our bytes: one rank's vector or block.
struct Pick {
  std::string_view algorithm;
  Bytes below = any_size;
  int fanout = 0;
};

/// The first that a size is below applies.
using Picks = std::vector<Pick>;

const Pick& pick_for(const Picks& picks, Bytes bytes);
Schedule build_pick(const Problem& problem, const Picks& picks);
std::vector<Bytes> switch_points_of(const Picks& picks);

/// The smallest block size at which all the blocks together reach `total`.
Bytes block_at_total(Bytes total, const Problem& problem);

/// Several nodes, of which at least one has several ranks.
bool has_shared_nodes(const Layout& layout);

/// The same call among one rank of each node.
Problem among_leaders(Problem problem);

/// What the problem's library calls the choice. Null for the default, or one that it lacks.
const LibraryName* own_name(const Problem& problem, const Choice& choice);

/// A collective as environment variables spell it: `REDUCE_SCATTER`.
std::string in_capitals(Collective collective);

}  // namespace collcast
