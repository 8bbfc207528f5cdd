#pragma once

#include <cstdint>

namespace collcast::profiler {

/// A clock that no time service adjusts, so that two nodes' drift apart evenly.
double local_s() noexcept;

/// The time of day, less `local_s`.
double wall_offset_s() noexcept;

/// For how long this thread was ready to run and had no core, since it last asked.
std::int64_t new_core_wait_ns();

/// Equal for processes whose `local_s` is one and the same clock.
std::uint64_t clock_identity();

}  // namespace collcast::profiler
