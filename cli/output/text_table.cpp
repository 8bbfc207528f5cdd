#include "cli/output/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/files/text_file.hpp"

namespace collcast::cli {

std::string TextTable::text() const {
  const auto width_of = [](const std::string& cell) {
    return static_cast<std::size_t>(
        std::ranges::count_if(cell, [](char byte) { return (byte & 0xC0) != 0x80; }));
  };
  std::vector<std::size_t> widths(rows_[0].size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const bool is_left = rows_[0][column].starts_with('<');
      const std::string cell =
          printable(row[column].substr(is_left && &row == rows_.data() ? 1 : 0));
      const std::string padding(widths[column] - width_of(cell), ' ');
      line += (is_left ? cell + padding : padding + cell) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string format_time(double time_us) {
  if (time_us == 0) return "0";
  double value = time_us * 1e3;
  const char* unit = "ns";
  for (const char* larger : {"µs", "ms", "s"}) {
    if (std::abs(value) < 999.5) break;
    value /= 1e3;
    unit = larger;
  }
  return fmt::format("{:.{}f} {}", value,
                     std::abs(value) < 9.995   ? 2
                     : std::abs(value) < 99.95 ? 1
                                               : 0,
                     unit);
}

std::string format_percent(std::optional<double> fraction) {
  return fraction ? fmt::format("{:.1f}%", 100 * *fraction) : "-";
}

}  // namespace collcast::cli
