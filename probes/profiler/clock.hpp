#pragma once

#include <cstdint>

namespace collcast::profiler {

/// A clock that no time service adjusts, so that two nodes' drift apart evenly.
double local_s() noexcept;

/// The time of day, less `local_s`.
double wall_offset_s() noexcept;

/// Equal for processes whose `local_s` is one and the same clock.
std::uint64_t clock_identity();

}  // namespace collcast::profiler
