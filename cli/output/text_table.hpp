#pragma once

#include <optional>
#include <string>
#include <vector>

namespace collcast::cli {

/// Columns for a terminal. A heading that starts with `<` is aligned left, and any other right.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> headings) : rows_{std::move(headings)} {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  [[nodiscard]] std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

/// Three significant figures in ns, µs, ms or s.
std::string format_time(double time_us);
/// A fraction as a percentage, or a dash.
std::string format_percent(std::optional<double> fraction);

}  // namespace collcast::cli
