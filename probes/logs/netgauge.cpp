#include <cmath>

#include "models/files/text_file.hpp"
#include "probes/logs/rows.hpp"

namespace collcast {
namespace {

/// Netgauge finds these by subtraction, so noise can make them negative; it prints nan until it has
/// a slope.
void add_derived(Log& log, Kind kind, Bytes bytes, double time_us, std::size_t line) {
  if (time_us > 0) log.add({.kind = kind, .bytes = bytes, .time_us = time_us}, line);
}

/// size, n, PRTT(1,0,s), PRTT(n,0,s), PRTT(n,d,s), L, o_s, o_r, g, G, deviation
void read_table_row(Log& log, const RowScanner::Row& row) {
  const std::size_t line = row.line;
  const std::vector<std::string_view>& words = row.cells;
  const auto value = [&](std::size_t column) { return log.number(words[column], line); };
  const Bytes bytes = log.size(words[0], line);
  log.add({.bytes = bytes, .time_us = value(2) / 2}, line);
  if (value(1) > 1)
    add_derived(log, Probe::gap, bytes, (value(3) - value(2)) / (value(1) - 1), line);
  add_derived(log, Probe::send_overhead, bytes, value(6), line);
  add_derived(log, Probe::receive_overhead, bytes, value(7), line);
}

/// L= s= o_s= o_r= g= G=, where L is half the round trip of one byte, overheads included.
void read_console_row(Log& log, std::size_t line, double& last_latency_us) {
  const std::vector<std::string_view> words = words_of(log.lines[line], " \t=");
  if (words.size() < 13) return log.leave_out(line, "the row is cut short");
  const auto value = [&](std::size_t position) {
    return log.number(words[2 * position + 1], line);
  };
  const Bytes bytes = log.size(words[3], line);
  if (value(0) != last_latency_us) log.add({.bytes = 1, .time_us = value(0)}, line);
  last_latency_us = value(0);
  add_derived(log, Probe::send_overhead, bytes, value(2), line);
  add_derived(log, Probe::receive_overhead, bytes, value(3), line);
  add_derived(log, Probe::gap, bytes, value(4) + static_cast<double>(bytes) * value(5), line);
}

}  // namespace

bool read_netgauge(Log& log) {
  bool recognised = false;
  std::optional<RowScanner> rows;
  double last_latency_us = 0;
  for (std::size_t line = 0; line < log.lines.size(); ++line) {
    const std::string_view text = log.lines[line];
    if (text.starts_with('#') && text.find("PRTT(1,0,s)") != std::string_view::npos) {
      recognised = true;
      if (!rows) rows.emplace(log, RowScanner::Shape{.columns = 9, .allows_more = true});
    } else if (text.starts_with("L=") && text.find("o_s=") != std::string_view::npos) {
      recognised = true;
      read_console_row(log, line, last_latency_us);
    } else if (const auto row = rows ? rows->read(line) : std::nullopt) {
      read_table_row(log, *row);
    }
  }
  if (rows) rows->finish();
  return recognised;
}

}  // namespace collcast
