#pragma once

#include "models/profile.hpp"

namespace collcast {

/// Of a CSV file, with those of unmodelled calls.
constexpr std::size_t max_profile_rows = 100000;

/// Reads an mpiP report, or a profile in CSV or JSON, told apart by their content.
Profile read_profile(std::string_view text, const std::string& source);

Profile read_mpip(std::string_view text, const std::string& source);

}  // namespace collcast
