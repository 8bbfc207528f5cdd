#pragma once

#include <string_view>

namespace collcast {

/// Under `--stream` the probe prints this before each one-line measurements document. The last one
/// has the provenance, and so shows that the probe finished.
constexpr std::string_view stream_marker = "@collcast ";

}  // namespace collcast
