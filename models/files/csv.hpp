#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/names.hpp"
#include "models/units.hpp"

namespace collcast {

/// A table as spreadsheets save it: commas, semicolons, tabs or bars, quotes, decimal commas,
/// any letter case, a title above the header, and empty, comment or repeated header rows.
class CsvTable {
 public:
  /// A column's name, then other spellings of it.
  using Column = std::vector<std::string>;

  class Row {
   public:
    /// Empty if the table lacks the column.
    [[nodiscard]] const std::string& text(const std::string& column) const;
    [[nodiscard]] bool has(const std::string& column) const { return !text(column).empty(); }
    [[nodiscard]] double number(const std::string& column) const;
    /// A number that is usually whole, so that 20.000 between semicolons is twenty thousand.
    [[nodiscard]] double count(const std::string& column) const;
    [[nodiscard]] std::int64_t integer(const std::string& column, std::int64_t low,
                                       std::int64_t high) const;
    [[nodiscard]] Bytes bytes(const std::string& column) const;

    template <typename Enum>
    [[nodiscard]] Enum named(const std::string& column) const {
      try {
        return parse_named<Enum>(text(column));
      } catch (const Error& error) {
        throw InputError(where, error.what());
      }
    }

    SourceLine where;

   private:
    friend class CsvTable;
    [[nodiscard]] const std::string& required(const std::string& column) const;
    [[noreturn]] void fail(const std::string& column, const std::string& cause) const;

    const CsvTable* table_ = nullptr;
    std::vector<std::string> cells_;
  };

  /// Looks for the first line that names at least two of `columns` and that `is_header` accepts.
  CsvTable(std::string_view text, std::string source, const std::vector<Column>& columns,
           const std::function<bool(const CsvTable&)>& is_header);

  [[nodiscard]] bool found() const { return !positions_.empty(); }
  [[nodiscard]] bool has(const std::string& column) const { return positions_.contains(column); }
  [[nodiscard]] SourceLine header_line() const { return {source_, header_index_ + 1}; }
  void for_each_row(const std::function<void(const Row&)>& visit) const;

 private:
  [[nodiscard]] std::vector<std::string> cells_of(std::string_view line) const;
  void find_decimal_mark();

  std::string source_;
  std::vector<std::string_view> lines_;
  char separator_ = ',';
  std::optional<char> decimal_mark_;
  std::size_t header_index_ = 0;
  std::vector<std::string> header_;
  std::map<std::string, std::size_t> positions_;
};

/// One cell for a spreadsheet: quoted where needed, and never taken for a formula.
std::string csv_cell(std::string_view text);

}  // namespace collcast
