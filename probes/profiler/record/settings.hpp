#pragma once

// How `collcast profile` and the library that it preloads find each other.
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

}  // namespace collcast::profiler
