#pragma once

#include "fit/refinement/refine.hpp"
#include "fit/timings/observation.hpp"
#include "models/anchors.hpp"

// The search for what ran, where a library does not say or did not do as it was told.
namespace collcast {

using Timings = std::vector<const Observation*>;

/// The schedules among which a search chooses.
struct Candidates {
  std::vector<std::string> names;
  double worth_a_switch = prior::worth_a_switch;
};

/// The algorithms that libraries usually take as a collective's default.
Candidates usual_defaults(const Machine& machine, const Timings& timings);

/// Every schedule that could stand in for the timed choice.
Candidates every_stand_in(const Timings& timings);

/// For timings of one choice: by size, the one of `candidates` that grows with the ranks most as
/// they do, and is nearest to them in time. There is always at least one.
std::vector<StandIn> find_stand_ins(const Physics& physics, const Timings& timings,
                                    const Candidates& candidates,
                                    Thoroughness thoroughness = Thoroughness::full);

/// A textbook default, from which a fit can start before it knows the physics. It changes algorithm
/// at `long_from_bytes`. The first `ranges_by_leaders` of its two ranges go through node leaders.
std::vector<StandIn> textbook_default(Collective collective, Bytes long_from_bytes,
                                      int ranges_by_leaders);

}  // namespace collcast
