#pragma once

#include "models/profile.hpp"

namespace collcast::profiler {

struct MergedProfile {
  Profile profile;
  Rank job_ranks = 0;
  Rank ranks_per_node = 1;
};

/// The profile of the job whose ranks wrote to the file at `path`. Nothing if none did.
std::optional<MergedProfile> merge_records(const std::string& path);

}  // namespace collcast::profiler
