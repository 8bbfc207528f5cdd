#pragma once

#include "models/trace.hpp"

namespace collcast {

/// Reads the archive that Score-P writes, from its anchor file, such as `traces.otf2`. What the
/// archive does not describe well enough to replay becomes time that is not priced.
Trace read_otf2_trace(const std::string& path);

}  // namespace collcast
