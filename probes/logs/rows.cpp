#include "probes/logs/rows.hpp"

#include <fmt/format.h>

#include <bit>
#include <cctype>
#include <utility>

#include "models/files/text_file.hpp"

namespace collcast {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

bool is_numeric(std::string_view word) {
  if (word.find(',') == std::string_view::npos) return to_number(word).has_value();
  std::string plain(word);
  std::ranges::replace(plain, ',', '.');
  return to_number(plain).has_value();
}

/// A launcher that labels output puts `[0]` wherever the benchmark flushed it, even inside a row.
std::string_view without_rank_tag(std::string_view word) {
  const std::size_t open = word.rfind('[');
  if (open == std::string_view::npos) return word;
  const std::string_view rest =
      word.substr(std::min(word.find_first_not_of("0123456789,", open + 1), word.size()));
  return rest == "]" || rest == "]<stdout>:" ? word.substr(0, open) : word;
}

/// The cell that other text was printed against, as in `6.37[node02]` or `-1gpu01`.
std::string_view glued_cell(std::string_view word) {
  for (const std::string_view verdict : {"Pass", "Fail", "N/A"}) {
    if (word.starts_with(verdict)) return verdict;
  }
  const std::size_t sign = word.starts_with('-') ? 1 : 0;
  std::size_t end = std::min(word.find_first_not_of(decimal_digits, sign), word.size());
  if (end == sign) return {};
  if (end + 1 < word.size() && (word[end] == '.' || word[end] == ',') &&
      std::isdigit(static_cast<unsigned char>(word[end + 1])) != 0)
    end = word.find_first_not_of(decimal_digits, end + 1);
  return word.substr(0, end);
}

}  // namespace

Cells leading_cells(std::span<const std::string_view> words) {
  Cells cells;
  for (std::string_view word : words) {
    word = without_rank_tag(word);
    if (word.empty()) continue;
    // People set off the number that surprised them.
    if (const std::size_t start = word.find_first_not_of("*`\""); start != std::string_view::npos)
      word = word.substr(start, word.find_last_not_of("*`\"") + 1 - start);
    if (is_numeric(word)) {
      cells.words.push_back(word);
      continue;
    }
    const std::string_view cell = glued_cell(word);
    if (!cell.empty()) cells.words.push_back(cell);
    if (cell == word) continue;
    cells.has_more = true;
    cells.is_glued = !cell.empty();
    break;
  }
  return cells;
}

std::size_t decimals_of(std::string_view number) {
  const std::size_t mark = number.find_first_of(".,");
  return mark == std::string_view::npos ? 0 : number.size() - mark - 1;
}

bool RowScanner::could_come_next(double size) const {
  if (!(size >= 0 && size <= static_cast<double>(max_bytes))) return false;
  if (!last_size_) return size <= 8 || std::has_single_bit(static_cast<std::uint64_t>(size));
  return size > *last_size_ &&
         (size == *last_size_ * step_ || std::has_single_bit(static_cast<std::uint64_t>(size)));
}

/// A last number that was cut, or that text lent digits to, has other decimals than the one above.
bool RowScanner::is_damaged(const Cells& cells, std::size_t line) const {
  const std::size_t decimals = decimals_of(cells.words.back());
  constexpr std::size_t usual_decimals = 2;
  if (cells.is_glued)
    return decimals > 0 ? decimals != last_decimals_.value_or(usual_decimals)
                        : last_decimals_.value_or(0) > 0 || shape_.columns == 2;
  const bool lacks_line_end =
      line + 1 == log_->lines.size() && !log_->text.ends_with('\n') && !log_->text.ends_with('\r');
  return lacks_line_end && !cells.has_more && decimals < last_decimals_.value_or(0);
}

std::optional<RowScanner::Row> RowScanner::read(std::size_t line) {
  const std::vector<std::string_view> words = words_of(log_->lines[line], shape_.separators);
  if (words.empty()) return std::nullopt;
  Cells cells = leading_cells(words);
  const bool ends_begun = begun_ && begun_->cells.size() + cells.words.size() == shape_.columns &&
                          !is_damaged(cells, line);
  if (ends_begun) {
    Row row = *std::exchange(begun_, std::nullopt);
    row.cells.insert(row.cells.end(), cells.words.begin(), cells.words.end());
    return accept(std::move(row));
  }
  const std::optional<double> size = cells.words.empty() ? std::nullopt : to_number(cells.words[0]);
  // Job scripts print lines such as "2 nodes allocated" and "3 2026-03-02" too.
  const bool is_start =
      size && (cells.words.size() > (cells.is_glued ? 2 : 1) || shape_.columns == 1 ||
               !cells.has_more || (cells.words.size() == 2 && decimals_of(cells.words[1]) > 0) ||
               (shape_.starts_with_size && could_come_next(*size)));
  const bool follows_digits = std::exchange(has_loose_digits_, !is_start && cells.is_glued);
  if (!is_start) return row_after_text(words, line);
  finish();
  if (follows_digits && shape_.starts_with_size && !could_come_next(*size)) {
    report(line, "other text cuts the row's size in two");
    return std::nullopt;
  }
  if (cells.words.size() > shape_.columns) {
    if (!cells.has_more && !shape_.allows_more) {
      report(line, "the row has more numbers than its heading has columns");
      return std::nullopt;
    }
    cells.words.resize(shape_.columns);
    cells.is_glued = false;
    cells.has_more = true;
  }
  // A size could come from text that starts with a number; a lone time has its decimals.
  if (shape_.columns == 1 && decimals_of(cells.words[0]) == 0) return std::nullopt;
  if (cells.words.size() < shape_.columns) {
    begun_ = {line, cells.words};
  } else if (is_damaged(cells, line)) {
    report(line, cells.is_glued ? "other text runs into the row" : "the row is cut short");
  } else {
    return accept({line, std::move(cells.words)});
  }
  return std::nullopt;
}

/// Text without a line end pushes a row to the end of its line, and may touch its size.
std::optional<RowScanner::Row> RowScanner::row_after_text(
    const std::vector<std::string_view>& words, std::size_t line) {
  if (!text_line_) text_line_ = line;
  if (words.size() < shape_.columns || shape_.columns < 2) return std::nullopt;
  const std::string_view first = words[words.size() - shape_.columns];
  Cells cells = leading_cells(std::span(words).last(shape_.columns - 1));
  const std::string_view digits = first.substr(first.find_last_not_of(decimal_digits) + 1);
  const auto has_decimals = [](std::string_view cell) { return decimals_of(cell) > 0; };
  if (cells.has_more || digits.empty() || std::ranges::none_of(cells.words, has_decimals))
    return std::nullopt;
  // Prose has single spaces, and a table wide ones.
  const char* const first_end = first.data() + first.size();
  if (cells.words[0].data() - first_end < 2 && *first_end != '\t') return std::nullopt;
  finish();
  constexpr std::size_t longest_size = 12;
  for (std::size_t length = std::min(digits.size(), longest_size); length > 0; --length) {
    const std::string_view size = digits.substr(digits.size() - length);
    const double value = to_number(size).value_or(-1);
    const bool is_expected = step_ > 1 && value == last_size_.value_or(0) * step_;
    if (!shape_.starts_with_size ||
        !(is_expected || (length == digits.size() && could_come_next(value))))
      continue;
    cells.words.insert(cells.words.begin(), size);
    return accept({line, std::move(cells.words)});
  }
  report(line, "other text runs into the row");
  return std::nullopt;
}

RowScanner::Row RowScanner::accept(Row row) {
  last_decimals_ = decimals_of(row.cells.back());
  const double size = shape_.starts_with_size ? to_number(row.cells[0]).value_or(0) : 0;
  if (last_size_ && text_line_) {
    const double skipped = *last_size_ * step_;
    row.restarts = size <= *last_size_;
    if (step_ > 1 && size == skipped * step_ && !has_reported_ &&
        log_->lines[*text_line_].find_first_of(decimal_digits) != std::string_view::npos) {
      log_->leave_out(*text_line_,
                      fmt::format("the row of {} bytes seems lost in other text", skipped));
    }
  }
  const double step = last_size_.value_or(0) > 0 ? size / last_size_.value_or(1) : 0;
  if (step_ <= 1 || step != step_ * step_) step_ = step;
  last_size_ = size;
  text_line_.reset();
  has_reported_ = false;
  return row;
}

void RowScanner::report(std::size_t line, const std::string& cause) {
  log_->leave_out(line, cause);
  has_reported_ = true;
}

void RowScanner::finish() {
  if (begun_) report(begun_->line, "the row is cut short");
  begun_.reset();
}

}  // namespace collcast
