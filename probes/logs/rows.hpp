#pragma once

#include "probes/logs/log.hpp"

namespace collcast {

/// The numbers and verdicts that a piece of a line starts with.
struct Cells {
  std::vector<std::string_view> words;
  bool has_more = false;  ///< Other text follows.
  bool is_glued = false;  ///< That text touches the last cell, and may have lent it digits.
};

Cells leading_cells(std::span<const std::string_view> words);

/// Digits after the decimal mark.
std::size_t decimals_of(std::string_view number);

/// Finds the rows of one table among remarks and debug text. A row is read whole, or its line is
/// reported.
class RowScanner {
 public:
  struct Shape {
    std::size_t columns = 0;
    bool starts_with_size = true;
    bool allows_more = false;  ///< Further numbers may follow.
    std::string_view separators = " \t|";
  };
  struct Row {
    std::size_t line = 0;
    std::vector<std::string_view> cells;
    /// The sizes start again after other text: this may be another table that lost its heading.
    bool restarts = false;
  };

  RowScanner(Log& log, const Shape& shape) : log_(&log), shape_(shape) {}

  /// The row that `line` completes, if any.
  std::optional<Row> read(std::size_t line);
  /// Reports a row that never ended.
  void finish();

 private:
  [[nodiscard]] bool could_come_next(double size) const;
  [[nodiscard]] bool is_damaged(const Cells& cells, std::size_t line) const;
  std::optional<Row> row_after_text(const std::vector<std::string_view>& words, std::size_t line);
  Row accept(Row row);
  void report(std::size_t line, const std::string& cause);

  Log* log_;
  Shape shape_;
  std::optional<Row> begun_;
  std::optional<double> last_size_;
  double step_ = 0;  ///< The last size over the one before; 0 until there are two.
  std::optional<std::size_t> last_decimals_;
  std::optional<std::size_t> text_line_;  ///< The first since the last row that was not one.
  bool has_reported_ = false;             ///< Since the last row.
  bool has_loose_digits_ = false;         ///< The last line began with digits that ran into text.
};

}  // namespace collcast
