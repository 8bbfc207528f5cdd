#pragma once

#include <utility>

#include "collectives/libraries/picks.hpp"

// Open MPI's components for collectives: tuned has the flat algorithms and reads the rules, han
// splits a call by node, and libnbc serves non-blocking calls.
namespace collcast::openmpi {

constexpr int first_with_these_tables = 401;
constexpr int first_with_han = 500;
constexpr int first_with_json = 600;
constexpr int first_with_radices = 600;  ///< For Reduce's knomial and Allgather's bruck.

inline bool is_sized_by_send_arguments(Collective collective) {
  return is_sized_per_block(collective) && !is_reduction(collective);
}

// tuned.cpp
Picks tuned_picks(const Problem& problem);
bool ignores_segments(const Library& library, const Algorithm& entry);
bool ignores_fanout(const Library& library, const Algorithm& entry);
/// Whether the algorithm reads a rule's fan-out.
bool rule_sets_fanout(const Library& library, const Algorithm& entry);
/// The fan-out that we price for `choice`, spelt out. The library loops for ever on a radix
/// below 2.
int fanout_in_effect(const Algorithm& entry, const Choice& choice);

// libnbc.cpp
/// What the component for non-blocking collectives runs.
Schedule libnbc_schedule(const Problem& problem, bool is_in_place = false);

// han.cpp
bool han_serves(const Library& library, Collective collective);
/// Whether han keeps this call, which depends on the layout and the operation too.
bool han_splits(const Problem& problem);
Schedule han_schedule(const Problem& problem);
std::vector<Bytes> han_switch_points(const Problem& problem);
/// The variable that makes han leave every call of one collective to tuned.
std::pair<std::string, std::string> hand_over_setting(Collective collective);

}  // namespace collcast::openmpi
