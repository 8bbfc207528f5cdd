#pragma once

#include "models/profile.hpp"

namespace collcast {

Profile read_mpip(std::string_view text, const std::string& source);

}  // namespace collcast
