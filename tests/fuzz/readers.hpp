#pragma once

#include <functional>
#include <map>
#include <string>

namespace collcast::fuzz {

/// Reads the text and puts the result to use. It may refuse with an `Error`; to throw anything else
/// is a fault.
using Reader = std::function<void(const std::string& text)>;

/// Each has a folder of that name in inputs/.
const std::map<std::string, Reader>& readers();

}  // namespace collcast::fuzz
