#pragma once

#include <vector>

#include "collectives/algorithms/choice.hpp"
#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// False where the library's choice is not public. `library_default` is then an assumption.
bool knows_default(const Library& library, Collective collective);

/// The schedule of whatever the library picks when nothing is forced.
Schedule library_default(const Problem& problem);

/// The schedule of an algorithm that an unknown library is thought to pick, in its textbook form.
Schedule build_inferred(Problem problem, std::string_view algorithm,
                        std::optional<int> fanout = std::nullopt);

/// Our algorithm for one that MPI Advance has published, such as `node_aware_pairwise` or
/// `hierarchical_nonblocking_14`. A last number is the groups on a node.
std::optional<Choice> published_twin(Collective collective, std::string_view name);

/// The sizes at which that pick may change, for this problem's collective, library and ranks.
std::vector<Bytes> default_switch_points(const Problem& problem);

}  // namespace collcast
