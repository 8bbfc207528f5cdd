#include "probes/profiler/clock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <fstream>
#include <string>
#include <utility>

namespace collcast::profiler {
namespace {

double seconds_on(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// The kernel's account of one thread: nanoseconds on a core, then those waiting for one.
struct SchedulerAccount {
  SchedulerAccount() = default;
  SchedulerAccount(const SchedulerAccount&) = delete;
  SchedulerAccount& operator=(const SchedulerAccount&) = delete;
  ~SchedulerAccount() { close(std::exchange(file, -1)); }

  int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  std::int64_t waited_ns = 0;
};

}  // namespace

double local_s() noexcept { return seconds_on(CLOCK_MONOTONIC_RAW); }

double wall_offset_s() noexcept { return seconds_on(CLOCK_REALTIME) - local_s(); }

std::int64_t new_core_wait_ns() {
  thread_local SchedulerAccount account;
  std::array<char, 64> text{};
  if (pread(account.file, text.data(), text.size() - 1, 0) <= 0) return 0;
  const std::int64_t before_ns = account.waited_ns;
  std::from_chars(std::ranges::find(text.begin(), text.end() - 1, ' ') + 1, text.end(),
                  account.waited_ns);
  return account.waited_ns - before_ns;
}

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
