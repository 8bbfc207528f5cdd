#pragma once

#include <string_view>
#include <vector>

namespace collcast {

/// Trims each line, and drops what launchers, CI systems and trackers put before it.
void strip_line_prefixes(std::vector<std::string_view>& lines);

}  // namespace collcast
