#pragma once

#include "advice/tuning/proposal.hpp"

namespace collcast {

/// Times the proposals against the default, in launches that take turns, and returns the parts of
/// them that won and harm no other call of `sites`. What it measured goes into `result`.
std::vector<Proposal> winners_among(std::vector<Proposal> proposals,
                                    const std::vector<TrialSite>& sites, const TrialPricer& pricer,
                                    const Bench& bench, Tuning& result);

}  // namespace collcast
