#pragma once

#include <vector>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// False where the library's choice is not public. `library_default` is then an assumption.
bool knows_default(const Library& library, Collective collective);

/// The schedule of whatever the library picks when nothing is forced.
Schedule library_default(const Problem& problem);

/// The schedule of an algorithm that an unknown library is thought to pick, in its textbook form.
Schedule build_inferred(Problem problem, std::string_view algorithm);

/// The sizes at which that pick may change, for this problem's collective, library and ranks.
std::vector<Bytes> default_switch_points(const Problem& problem);

}  // namespace collcast
