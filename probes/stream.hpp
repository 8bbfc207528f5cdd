#pragma once

#include <string_view>

namespace collcast {

/// Under `--stream` the probe prints this before each one-line measurements document. The last one
/// has the provenance, and so shows that the probe finished.
constexpr std::string_view stream_marker = "@collcast ";

/// More than a full probe of every collective writes.
constexpr std::size_t room_for_timings = std::size_t{1} << 20;

}  // namespace collcast
