#pragma once

#include "advice/tuning/proposal.hpp"

namespace collcast {

/// The fewest runs that can prove a gain.
constexpr int runs_of_a_proof = 8;

/// The part of `left_s` that the program's own runs should be left.
double seconds_for_program(const Bench& bench, double left_s);

/// A call that is faster alone can be slower among the program's others, with full links and late
/// ranks. Profiles the program under the rules, and drops those whose calls took longer than in
/// `untouched`.
void drop_losers_in_program(std::vector<Proposal>& rules, const Profile& untouched,
                            const SelectOptions& selection, const Bench& bench, Tuning& result);

/// Runs the program in turns without and with the rules, until it is clear whether they gain it
/// anything or the time is up. `run` gives its seconds, or nothing if it failed under the rules.
ProgramTrial try_on_program(const std::function<std::optional<double>(bool is_tuned)>& run,
                            const Bench& bench, std::vector<std::string>& warnings);

}  // namespace collcast
