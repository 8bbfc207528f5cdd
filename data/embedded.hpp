#pragma once

#include <map>
#include <string_view>

namespace collcast {

/// The files of `data/` that are built into the program, by their path there.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace collcast
