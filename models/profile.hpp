#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/vocabulary.hpp"

namespace collcast {

/// An application's calls of one collective at one size. It has `calls`, `time_s` or both, as means
/// per rank.
struct ProfileEntry {
  Collective collective = Collective::allreduce;
  Bytes bytes = 0;
  Rank ranks = 2;
  Rank ranks_per_node = 1;
  std::optional<double> calls;
  std::optional<double> time_s;
};

constexpr std::size_t max_profile_entries = 2000;

struct Profile {
  std::string source;
  std::optional<double> total_s;  ///< Of the whole run.
  std::vector<ProfileEntry> entries;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

}  // namespace collcast
