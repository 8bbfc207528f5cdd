#include "probes/profiler/clock.hpp"

#include <ctime>
#include <fstream>
#include <string>

namespace collcast::profiler {
namespace {

double seconds_on(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

double local_s() noexcept { return seconds_on(CLOCK_MONOTONIC_RAW); }

double wall_offset_s() noexcept { return seconds_on(CLOCK_REALTIME) - local_s(); }

std::uint64_t clock_identity() {
  std::string identity;
  // A container may shift its host's clock.
  for (const char* path : {"/proc/sys/kernel/random/boot_id", "/proc/self/timens_offsets"}) {
    std::string line;
    std::getline(std::ifstream(path), line);
    identity += line;
  }
  return std::hash<std::string>()(identity);
}

}  // namespace collcast::profiler
