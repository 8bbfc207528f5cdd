#pragma once

#include "collectives/libraries/picks.hpp"

namespace collcast::ucc {

/// The choices of UCC's point-to-point layer, TL/UCP. Empty where we do not know them.
Picks default_picks(const Problem& problem);

/// The radix that UCC gives an algorithm when none is set.
int own_radix(const Problem& problem, const Algorithm& entry);

/// The variable that holds the radix of an algorithm, by UCC's name for it, if it has one.
std::optional<std::string> radix_variable(Collective collective, const std::string& algorithm);

}  // namespace collcast::ucc
