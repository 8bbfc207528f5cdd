#pragma once

#include "advice/selection/select.hpp"
#include "collectives/forecast/forecaster.hpp"

// Which choices a table may name.
namespace collcast {

/// The default, then everything else that the table may name for this call, in programs of which
/// `granted` holds.
std::vector<Choice> candidates_for(const Forecaster& forecaster, const Problem& problem,
                                   const Expressible& expressible, const Premises& granted = {});

/// What the user would still have to assume for one of `candidates_for` to be named.
Premises lacking_premises(const SelectOptions& options, const Problem& problem,
                          const Choice& choice);

/// Whether the choice runs as itself here, with segments that it really uses.
bool runs_as_chosen(const Forecaster& forecaster, const Problem& problem, const Choice& choice);

/// The fastest of `candidates_for`, and its time.
std::pair<Choice, double> fastest_candidate(const Forecaster& forecaster, const Problem& problem,
                                            const Expressible& expressible,
                                            const Premises& granted = {});

}  // namespace collcast
