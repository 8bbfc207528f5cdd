#pragma once

#include <mpi.h>

#include "probes/profiler/tally.hpp"

namespace collcast::profiler {

struct RankRecord {
  Tally tally;
  double total_s = 0;
  double impossible_s = 0;  ///< As `Arrivals::drain` gives it.
  bool has_waits = false;
  Rank ranks_per_node = 1;  ///< Of the job.
};

std::string host_name();

/// Sums all ranks' records and counters, and has the first write them to `path`. A failure to write
/// is reported and does not stop the program.
void write_summary(MPI_Comm world, const std::string& path, RankRecord record);

}  // namespace collcast::profiler
