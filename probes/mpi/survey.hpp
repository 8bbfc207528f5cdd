#pragma once

#include "probes/mpi/output.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Times a long message between pairs of nodes, in a few rounds that give each node other partners.
/// Each pair is timed alone, and then while all the pairs of its round send.
void probe_survey(const World& world, double budget_s, Output& output);

}  // namespace collcast::probe
