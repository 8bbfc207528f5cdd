#pragma once

#include <iosfwd>

#include "models/trace.hpp"

// The trace format; docs/replay.md describes it.
namespace collcast {

constexpr const char* trace_format = "collcast-trace";
constexpr int trace_version = 1;

/// By its first bytes. False for anything but a plain file, since a pipe can be read only once.
bool is_trace_file(const std::string& path);

bool opens_like_trace(std::string_view bytes);

Trace read_trace_file(const std::string& path);
/// Reads the heading. A `TraceCursor` finds any fault in the events, and so can say where it is.
Trace parse_trace(std::istream& bytes, const std::string& source);
std::string trace_to_bytes(const Trace& trace);

}  // namespace collcast
