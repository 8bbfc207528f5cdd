#pragma once

#include "models/trace.hpp"

namespace collcast::profiler {

/// The trace whose ranks wrote their files in `folder`. Throws unless every rank reached its end.
Trace gather_trace(const std::string& folder, Rank ranks, const std::string& library);

}  // namespace collcast::profiler
