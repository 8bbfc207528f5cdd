#pragma once

#include <span>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// One member of a tree and its neighbours.
struct Kin {
  Rank member;
  Rank parent;
  std::span<const Rank> children;
};

/// Appends a member's operations, whose peers are members.
void append_tree_program(const Tree& rule, const Kin& kin, Program& program);

/// Sets `siblings_after` in the operations of a downward tree's `parent`, whose peers are ranks.
void count_siblings(const Layout& layout, Rank parent, std::span<Operation> operations);

}  // namespace collcast
