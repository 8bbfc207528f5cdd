#pragma once

#include "advice/tuning/proposal.hpp"

namespace collcast {

/// The part of `left_s` that the program's own runs should be left.
double seconds_for_program(const Bench& bench, double left_s);

/// A call that is faster alone can be slower among the program's others, with full links and late
/// ranks. Profiles the program under the rules, and drops those whose calls took longer than in
/// `untouched`.
void drop_losers_in_program(std::vector<Proposal>& rules, const Profile& untouched,
                            const SelectOptions& selection, const Bench& bench, Tuning& result);

/// Runs the program in turns without and with the table, until it is clear whether the table gains
/// it anything or the time is up.
ProgramTrial try_on_program(const SelectionTable& table, const Bench& bench,
                            std::vector<std::string>& warnings);

}  // namespace collcast
