#include <cmath>

#include "models/files/text_file.hpp"
#include "probes/logs/rows.hpp"

namespace collcast {
namespace {

/// The one-way time, if the words are a row of NetPIPE's. It has no header, so what identifies a
/// row is that its rate agrees with its size and time.
std::optional<double> netpipe_time_us(const std::vector<std::string_view>& words) {
  const auto value = [&](std::size_t column) {
    return to_number(words[column]).value_or(std::nan(""));
  };
  const auto agrees = [&](double time_us, double megabits_per_s, double rounding) {
    return std::abs(8 * value(0) / time_us - megabits_per_s) <= 0.1 * megabits_per_s + rounding
               ? std::optional(time_us)
               : std::nullopt;
  };
  // Up to version 4: bytes, Mbit/s, seconds. Version 5: bytes, mean, least and most Gbit/s,
  // microseconds.
  if (words.size() == 3) return agrees(value(2) * 1e6, value(1), 0);
  if (words.size() == 5) return agrees(value(4), value(1) * 1e3, 1);
  return std::nullopt;
}

}  // namespace

bool read_netpipe(Log& log) {
  const auto is_row = [](std::string_view text) {
    return netpipe_time_us(words_of(text)).has_value();
  };
  const auto first = std::ranges::find_if(log.lines, is_row);
  if (first == log.lines.end()) return false;
  RowScanner rows(log, {words_of(*first).size()});
  for (std::size_t next = 0; next < log.lines.size(); ++next) {
    const std::optional<RowScanner::Row> row = rows.read(next);
    if (!row) continue;
    const std::size_t line = row->line;
    const std::vector<std::string_view>& words = row->cells;
    const std::optional<double> time_us = netpipe_time_us(words);
    if (!time_us)
      throw InputError(log.place(line),
                       "the rate in this NetPIPE row does not match its size and time");
    log.add({.bytes = log.size(words[0], line), .time_us = *time_us}, line);
  }
  rows.finish();
  return true;
}

}  // namespace collcast
