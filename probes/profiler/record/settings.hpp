#pragma once

// How `collcast profile` and the library that it preloads find each other.
namespace collcast::profiler {

/// Beside collcast-probe in a build, and in `../lib/collcast` once installed.
constexpr const char* library_file = "libcollcast-profiler.so";
/// The file that all ranks write their records to. Unless it exists, the library records nothing.
constexpr const char* records_variable = "COLLCAST_RECORDS";
/// `0` leaves out the time stamps from which waiting is found.
constexpr const char* wait_variable = "COLLCAST_PROFILE_WAIT";

}  // namespace collcast::profiler
