#pragma once

#include "collectives/tables/format.hpp"
#include "models/files/json.hpp"

// MPICH's selection trees: JSON whose keys are conditions, tried in order, and at last algorithms.
namespace collcast::mpich {

/// MPICH reads thresholds as 32-bit integers.
constexpr Bytes largest_threshold = std::numeric_limits<std::int32_t>::max();
/// What a rule's algorithm is priced with if it names no radix.
constexpr int unnamed_radix = 4;

// tree.cpp
/// The order of keys is the logic of the tree, so it is kept.
Json parse_tree(std::string_view text, const std::string& source);
/// `Allreduce`, as in the names of functions.
std::string capitalised(Collective collective);
/// The key of a leaf, up to the algorithm's name.
std::string function_prefix(Collective collective);
/// A file bypasses the checks that MPICH makes before it runs an algorithm, so the tree must make
/// them.
std::vector<std::string> preconditions_of(Collective collective, const std::string& algorithm);

// reader.cpp
RulesFile read_tree(std::string_view text, const RulesQuestion& question);

}  // namespace collcast::mpich
