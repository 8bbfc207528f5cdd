#pragma once

#include <cstdlib>
#include <string>

// How `collcast` and the library that it preloads find each other.
namespace collcast::profiler {

/// Beside collcast-probe in a build, and in `../lib/collcast` once installed.
constexpr const char* library_file = "libcollcast-profiler.so";
/// The file that all ranks write their records to. Unless it exists, the library records nothing.
constexpr const char* records_variable = "COLLCAST_RECORDS";
/// A folder in which each rank writes its events, to a file named by its number. Empty: no trace.
/// The file's first block is the rank's host, and the rest are blocks of events.
constexpr const char* trace_variable = "COLLCAST_TRACE";
/// `0` leaves out the time stamps from which waiting is found.
constexpr const char* wait_variable = "COLLCAST_PROFILE_WAIT";

/// For a job under a plan. `1` has its first rank say on standard error what served each call.
constexpr const char* report_variable = "COLLCAST_REPORT";
/// A file in which that rank leaves the same for `collcast` to read.
constexpr const char* outcomes_variable = "COLLCAST_OUTCOMES";
/// For how many seconds the ranks wait for each other to take up the plan.
constexpr const char* patience_variable = "COLLCAST_WAIT";
/// What a rank calls its node and its rack, in place of its host name and of what Slurm says.
constexpr const char* node_variable = "COLLCAST_NODE";
constexpr const char* rack_variable = "COLLCAST_RACK";

inline std::string setting(const char* variable) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is read once, in MPI_Init.
  const char* const value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

}  // namespace collcast::profiler
