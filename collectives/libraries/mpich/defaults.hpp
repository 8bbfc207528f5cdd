#pragma once

#include "collectives/libraries/picks.hpp"

// MPICH chooses twice. Its device, ch4, may split a call by node; its generic tree then picks a
// flat algorithm, for the whole call or for the part between nodes.
namespace collcast::mpich {

/// From 5.0 a tree sees only whether a communicator is split by node. So it cannot tell a user's
/// that has one rank on each node from the one that MPICH makes of the nodes' leaders.
inline bool rules_reach_leaders(const Library& library) {
  constexpr int first_with_two_kinds = 500;
  return library.version >= first_with_two_kinds;
}

// generic.cpp
Picks generic_picks(const Problem& problem);
Schedule generic_schedule(const Problem& problem);

// device.cpp
/// Whether the device splits calls of this collective by node, at some size.
bool device_serves(const Problem& problem);
Schedule device_schedule(const Problem& problem);
std::vector<Bytes> device_switch_points(const Problem& problem);

// halving.cpp
/// Rabenseifner's Allreduce or Reduce, as MPICH runs it.
Schedule by_halving(const Problem& problem);

}  // namespace collcast::mpich
