#pragma once

// How `collcast profile` and the library that it preloads find each other.
namespace collcast::profiler {

/// Beside collcast-probe in a build, and in `../lib/collcast` once installed.
constexpr const char* library_file = "libcollcast-profiler.so";
/// The file that the first rank writes in MPI_Finalize. Without it the library records nothing.
constexpr const char* output_variable = "COLLCAST_PROFILE";
/// `0` leaves out the measurement of waiting, and with it all of the library's own messages.
constexpr const char* wait_variable = "COLLCAST_PROFILE_WAIT";

}  // namespace collcast::profiler
