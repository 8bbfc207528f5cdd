#pragma once

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/tables/table.hpp"

namespace collcast {

/// What a program must be like for a rule of the problem's library to be right in it. Nothing if
/// the choice can break an ordinary program too, and so is never named.
std::optional<Premises> premises_of_rule(const Problem& problem, const Choice& choice);

/// The same for one rule of a table, where that has been decided.
Premises premises_of_rule(const SelectionTable& table, const Block& block, const Rule& rule);

/// What all of its rules together need.
Premises premises_of_table(const SelectionTable& table);

}  // namespace collcast
