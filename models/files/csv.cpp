#include "models/files/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <regex>
#include <sstream>

#include "models/files/text_file.hpp"

namespace collcast {
namespace {

constexpr std::size_t longest_number = 64;

/// Whether `text` could be a whole number with `mark` between its thousands.
bool looks_grouped(const std::string& text, char mark) {
  const std::vector<std::string> groups = split(text, mark);
  const auto is_digits = [](const std::string& group) {
    return group.find_first_not_of("0123456789") == std::string::npos;
  };
  return groups.size() > 1 && std::ranges::all_of(groups, is_digits) && !groups[0].empty() &&
         groups[0].size() <= 3 && groups[0][0] != '0' &&
         std::all_of(groups.begin() + 1, groups.end(),
                     [](const std::string& group) { return group.size() == 3; });
}

/// A number has at most one decimal mark, so 4.000.000 can be read only one way.
bool must_be_grouped(const std::string& text, char mark) {
  return std::ranges::count(text, mark) > 1 && looks_grouped(text, mark);
}

/// Drops the marks between thousands, and makes the decimal mark a point.
std::string plain_number(std::string text, char decimal_mark) {
  static const std::regex spaces("\xC2\xA0|\xE2\x80\xAF|\xE2\x80\x99|[ ']");
  if (text.size() > longest_number) return text;
  if (text.find_first_not_of("0123456789.,") != std::string::npos)
    text = std::regex_replace(text, spaces, "");
  const char group_mark = decimal_mark == ',' ? '.' : ',';
  if (looks_grouped(text.substr(0, text.find(decimal_mark)), group_mark))
    std::erase(text, group_mark);
  std::ranges::replace(text, decimal_mark, '.');
  return text;
}

/// `time (µs)` and `Time_us` are one name.
std::string column_key(const std::string& cell) {
  static const std::regex micro("\xC2\xB5|\xCE\xBC|\xB5");
  return cell.size() > longest_number ? std::string()
                                      : name_key(std::regex_replace(cell, micro, "u"));
}

/// Whether a row that starts with `cell` is a spreadsheet's sum of those above it.
bool is_summary(const std::string& cell) {
  const std::string key = name_key(cell);
  return key == "total" || key == "totals" || key == "grandtotal" || key == "average";
}

/// A spreadsheet's errors start with # too, and stand where a value is missing.
bool is_comment(const std::string& cell) {
  constexpr std::array errors = {"#N/A",  "#VALUE!", "#DIV/0!", "#REF!",
                                 "#NUM!", "#NAME?",  "#NULL!"};
  return cell.starts_with('#') && std::ranges::count(errors, cell) == 0;
}

bool is_blank(const std::string& cell) {
  return cell.find_first_not_of("-:=") == std::string::npos;
}

/// Whether a row only gives the units in which the header's names end, as `s` under `time_s`.
bool repeats_units(const std::vector<std::string>& cells, const std::vector<std::string>& header) {
  return std::ranges::equal(cells, header, [](const std::string& cell, const std::string& name) {
    return is_blank(cell) || lower_case(name).ends_with('_' + column_key(cell));
  });
}

}  // namespace

CsvTable::CsvTable(std::string_view text, std::string source, const std::vector<Column>& columns,
                   const std::function<bool(const CsvTable&)>& is_header)
    : source_(std::move(source)), lines_(lines_of(text)) {
  constexpr std::size_t latest_header = 1000;
  std::map<std::string, std::string> name_for;
  for (const Column& column : columns) {
    for (const std::string& spelling : column) name_for[name_key(spelling)] = column.front();
  }
  for (; header_index_ < std::min(lines_.size(), latest_header); ++header_index_) {
    for (const char separator : {',', ';', '\t', '|', ' '}) {
      separator_ = separator;
      header_ = cells_of(lines_[header_index_].substr(0, 64 * kibibyte));
      std::string repeated;
      for (std::size_t position = 0; position < header_.size(); ++position) {
        const auto name = name_for.find(column_key(header_[position]));
        if (name != name_for.end() && !positions_.emplace(name->second, position).second)
          repeated = name->second;
      }
      if (positions_.size() >= 2 && is_header(*this)) {
        if (!repeated.empty())
          throw InputError(header_line(), "two columns both give \"" + repeated + "\"; rename one");
        find_decimal_mark();
        return;
      }
      positions_.clear();
    }
  }
}

std::vector<std::string> CsvTable::cells_of(std::string_view line) const {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (std::size_t index = 0; index < line.size(); ++index) {
    const char letter = line[index];
    if (letter == '"' && quoted && line.substr(index).starts_with("\"\"")) {
      cells.back() += line[index++];
    } else if (letter == '"' && (quoted || trim(cells.back()).empty())) {
      quoted = !quoted;
    } else if (letter != separator_ || quoted) {
      cells.back() += letter;
    } else if (separator_ != ' ' || !cells.back().empty()) {
      cells.emplace_back();
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

/// One number that can be read only one way settles it for the whole table.
void CsvTable::find_decimal_mark() {
  for (std::size_t index = header_index_ + 1; index < lines_.size(); ++index) {
    const std::vector<std::string> cells = cells_of(lines_[index]);
    for (const auto& [column, position] : positions_) {
      const std::string cell = position < cells.size() ? cells[position] : "";
      const std::size_t last_mark = cell.find_last_of(".,");
      // 4.000.000 leaves the comma for decimals, unless a later number says otherwise.
      if (separator_ == ';' && must_be_grouped(cell, '.')) decimal_mark_ = ',';
      if (last_mark == std::string::npos || looks_grouped(cell, cell[last_mark]) ||
          !to_number(plain_number(cell, cell[last_mark])))
        continue;
      decimal_mark_ = cell[last_mark];
      return;
    }
  }
}

void CsvTable::for_each_row(const std::function<void(const Row&)>& visit) const {
  Row row;
  row.table_ = this;
  row.where.file = source_;
  for (std::size_t index = header_index_ + 1; index < lines_.size(); ++index) {
    row.where.number = index + 1;
    std::string joined(lines_[index]);
    // A quoted cell may hold line breaks.
    for (auto quotes = std::ranges::count(joined, '"'); quotes % 2 == 1;) {
      if (++index == lines_.size())
        throw InputError(row.where, "a quotation mark opens here and never closes");
      quotes += std::ranges::count(lines_[index], '"');
      (joined += ' ') += lines_[index];
    }
    row.cells_ = cells_of(joined);
    if (std::ranges::all_of(row.cells_, is_blank) || row.cells_ == header_ ||
        (index == header_index_ + 1 && repeats_units(row.cells_, header_)) ||
        is_comment(row.cells_[0]) || row.cells_[0].starts_with("```") || is_summary(row.cells_[0]))
      continue;
    const auto surplus = row.cells_.begin() +
                         static_cast<std::ptrdiff_t>(std::min(header_.size(), row.cells_.size()));
    if (!std::all_of(surplus, row.cells_.end(), is_blank)) {
      throw InputError(
          row.where,
          fmt::format(
              "{} cells, but the header on line {} names {}; quote any cell that holds a \"{}\"",
              row.cells_.size(), header_index_ + 1, header_.size(), separator_));
    }
    visit(row);
  }
}

const std::string& CsvTable::Row::text(const std::string& column) const {
  static const std::string absent;
  const auto position = table_->positions_.find(column);
  if (position == table_->positions_.end() || position->second >= cells_.size()) return absent;
  const std::string& cell = cells_[position->second];
  return cell == "NA" || cell == "N/A" || cell == "n/a" || cell == "-" || cell == "null" ? absent
                                                                                         : cell;
}

const std::string& CsvTable::Row::required(const std::string& column) const {
  if (has(column)) return text(column);
  throw InputError(where, fmt::format("no value for \"{}\", named in the header on line {}; if the "
                                      "file was cut short, remove this row",
                                      column, table_->header_index_ + 1));
}

void CsvTable::Row::fail(const std::string& column, const std::string& cause) const {
  throw InputError(where, fmt::format("{} \"{}\" {}", column,
                                      printable(text(column).substr(0, longest_number)), cause));
}

double CsvTable::Row::number(const std::string& column) const {
  const std::string& cell = required(column);
  for (const char mark : {',', '.'}) {
    if (must_be_grouped(cell, mark))
      return static_cast<double>(integer(column, 0, std::int64_t{1} << 53));
  }
  if (!table_->decimal_mark_ && table_->separator_ != ';' && looks_grouped(cell, ',')) {
    fail(column,
         "could have a decimal comma or a thousands separator; save numbers with a decimal point");
  }
  const char usual_mark = cell.find(',') == std::string::npos ? '.' : ',';
  const std::optional<double> value =
      to_number(plain_number(cell, table_->decimal_mark_.value_or(usual_mark)));
  if (!value || !std::isfinite(*value)) fail(column, "is not a finite number");
  return *value;
}

double CsvTable::Row::count(const std::string& column) const {
  const bool has_thousands =
      !table_->decimal_mark_ && table_->separator_ == ';' && looks_grouped(text(column), '.');
  return has_thousands ? static_cast<double>(integer(column, 0, max_bytes)) : number(column);
}

std::int64_t CsvTable::Row::integer(const std::string& column, std::int64_t low,
                                    std::int64_t high) const {
  std::string cell = required(column);
  for (const char mark : {',', '.'}) {
    if (table_->decimal_mark_ != mark && looks_grouped(cell, mark)) std::erase(cell, mark);
  }
  const double value =
      to_number(plain_number(cell, table_->decimal_mark_.value_or('.'))).value_or(std::nan(""));
  if (value != std::floor(value)) fail(column, "is not a whole number");
  if (value < static_cast<double>(low) || value > static_cast<double>(high))
    fail(column, fmt::format("is not from {} to the limit of {}", low, high));
  return static_cast<std::int64_t>(value);
}

Bytes CsvTable::Row::bytes(const std::string& column) const {
  if (std::isalpha(static_cast<unsigned char>(required(column).back())) == 0)
    return integer(column, 0, max_bytes);
  try {
    return parse_bytes(text(column));
  } catch (const Error& error) {
    throw InputError(where, error.what());
  }
}

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  if (trim(cell).find_first_of("=+-@") == 0 && !to_number(cell)) cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::ostringstream quoted;
  quoted << std::quoted(cell, '"', '"');
  return quoted.str();
}

}  // namespace collcast
