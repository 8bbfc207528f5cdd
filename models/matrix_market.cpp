#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <system_error>

#include "models/names.hpp"
#include "models/sparse_matrix.hpp"
#include "models/units.hpp"

namespace collcast {
namespace {

constexpr std::int64_t max_matrix_entries = 1'000'000'000;

struct MatrixEntry {
  MatrixIndex row;
  MatrixIndex column;
  double value;
};

SparseMatrix compress(std::vector<MatrixEntry> entries, MatrixIndex rows, MatrixIndex columns) {
  std::vector<MatrixIndex> ends(static_cast<std::size_t>(rows) + 1);
  for (const MatrixEntry& entry : entries) ++ends[entry.row + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  SparseMatrix matrix{.columns = columns,
                      .column_of = std::vector<MatrixIndex>(entries.size()),
                      .values = std::vector<double>(entries.size())};
  for (const MatrixEntry& entry : entries) {
    matrix.column_of[ends[entry.row]] = entry.column;
    matrix.values[ends[entry.row]++] = entry.value;
  }
  MatrixIndex kept = 0;
  for (MatrixIndex row = 0, place = 0; row < rows; ++row) {
    entries.clear();
    for (; place < ends[row]; ++place)
      entries.push_back({row, matrix.column_of[place], matrix.values[place]});
    std::ranges::sort(entries, {}, &MatrixEntry::column);
    for (const MatrixEntry& entry : entries) {
      if (kept > matrix.nonzeros() && matrix.column_of[kept - 1] == entry.column) {
        matrix.values[kept - 1] += entry.value;
      } else {
        matrix.column_of[kept] = entry.column;
        matrix.values[kept++] = entry.value;
      }
    }
    matrix.row_begin.push_back(kept);
  }
  matrix.column_of.resize(kept);
  matrix.values.resize(kept);
  return matrix;
}

class MatrixMarketReader {
 public:
  MatrixMarketReader(std::istream& text, const std::string& source,
                     std::vector<std::string>& assumed)
      : file_(text), where_{source}, assumed_(assumed) {}

  SparseMatrix read() {
    read_size_line();
    std::int64_t row = first_dense_row(0);
    std::int64_t column = 0;
    for (std::int64_t entry = 0; entry < stored_; ++entry) {
      if (!next_line()) {
        fail("the file ends after " + std::to_string(entry) + " of the " + std::to_string(stored_) +
             " entries that its size line promises; was it cut short?");
      }
      if (is_dense_) {
        add(row, column, value(0));
        if (++row == rows_) row = first_dense_row(++column);
      } else {
        row = whole(0, "row", 1, rows_) - 1;
        add(row, whole(1, "column", 1, columns_) - 1,
            is_pattern_ || (!has_banner_ && words_.size() == 2) ? 1 : value(2));
      }
    }
    if (next_line())
      fail("more entries follow than the " + std::to_string(stored_) +
           " that the size line promises");
    return compress(std::move(entries_), static_cast<MatrixIndex>(rows_),
                    static_cast<MatrixIndex>(columns_));
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const { throw InputError(where_, cause); }

  /// Moves to the next line that is not blank, a comment, or a title above the banner.
  bool next_line() {
    while (file_.getline(line_.data(), std::ssize(line_))) {
      std::string_view rest(line_.data());
      if (++where_.number == 1 && rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
      words_.clear();
      const auto is_gap = [](char letter) {
        return letter == ' ' || letter == '\t' || letter == '\r' || letter == ',' ||
               letter == ';' || letter == '\xC2' ||
               letter == '\xA0';  // Those two make a no-break space.
      };
      for (const char* at = rest.begin();
           (at = std::find_if_not(at, rest.end(), is_gap)) != rest.end();) {
        const char* const end = std::find_if(at, rest.end(), is_gap);
        words_.emplace_back(at, end);
        at = end;
      }
      if (words_.empty()) continue;
      const bool is_above_banner = !has_banner_ && rows_ < 0;
      if (is_above_banner && trim(rest).find('\r') != std::string_view::npos)
        fail("the lines end in CR alone; save the file with LF or CRLF");
      if (is_above_banner && lower_case(words_[0]).ends_with("%matrixmarket")) {
        read_banner();
      } else if (is_above_banner ? to_number(words_[0]).has_value()
                                 : words_[0][0] != '%' && words_[0][0] != '#') {
        return true;
      }
    }
    if (!file_.eof()) fail("this is not a Matrix Market text file; if it is packed, unpack it");
    return false;
  }

  void read_banner() {
    has_banner_ = true;
    for (std::size_t index = 1; index < words_.size(); ++index) {
      const std::string word = name_key(words_[index]);
      const std::vector<std::string> known = {
          "matrix",  "coordinate", "array",   "real",      "double",        "integer",
          "complex", "pattern",    "general", "symmetric", "skewsymmetric", "hermitian"};
      if (std::ranges::find(known, word) == known.end())
        fail(unknown_name("word in the banner", words_[index], known).what());
      is_dense_ = is_dense_ || word == "array";
      is_pattern_ = is_pattern_ || word == "pattern";
      if (word == "symmetric" || word == "hermitian") mirror_sign_ = 1;
      if (word == "skewsymmetric") mirror_sign_ = -1;
      if (word == "complex")
        assumed_.emplace_back("values: the real parts of this complex matrix, as doubles");
    }
  }

  void read_size_line() {
    if (!next_line())
      fail("there is no size line; is the file empty, cut short, packed, or not Matrix Market?");
    if (!has_banner_)
      assumed_.emplace_back("symmetry: general, since the file has no %%MatrixMarket banner");
    rows_ = whole(0, "the number of rows", 0, max_matrix_entries);
    columns_ = whole(1, "the number of columns", 0, max_matrix_entries);
    if (mirror_sign_ != 0 && rows_ != columns_) fail("a symmetric matrix must be square");
    if (!is_dense_) {
      stored_ = whole(2, "the number of entries", 0, max_matrix_entries);
    } else {
      stored_ = mirror_sign_ == 0 ? rows_ * columns_ : rows_ * (rows_ + mirror_sign_) / 2;
    }
    if (stored_ > max_matrix_entries)
      fail("the matrix is above the limit of " + std::to_string(max_matrix_entries) + " entries");
    // Memory is then bounded by what the file really holds.
    constexpr std::int64_t always_allowed = 1 << 22;
    if (const std::int64_t most = always_allowed + 8 * stored_; std::max(rows_, columns_) > most)
      fail("nearly all rows or columns would be empty, as so few entries have a limit of " +
           std::to_string(most) + "; is the size line right?");
  }

  [[nodiscard]] std::int64_t first_dense_row(std::int64_t column) const {
    return mirror_sign_ == 0 ? 0 : column + (mirror_sign_ < 0 ? 1 : 0);
  }

  [[nodiscard]] std::int64_t whole(std::size_t word, const char* what, std::int64_t low,
                                   std::int64_t high) const {
    const double number = word < words_.size() ? to_number(words_[word]).value_or(-1) : -1;
    if (!(number >= static_cast<double>(low) && number <= static_cast<double>(high)) ||
        number != std::floor(number)) {
      fail(std::string(what) + " is missing, or not a whole number from " + std::to_string(low) +
           (high == max_matrix_entries ? " to the limit of " : " to ") + std::to_string(high));
    }
    return static_cast<std::int64_t>(number);
  }

  double value(std::size_t word) {
    if (word >= words_.size()) fail("the entry has no value; was the file cut short?");
    // Fortran writes its exponents with a D.
    const auto begin = line_.begin() + (words_[word].data() - line_.data());
    std::replace_if(
        begin, begin + std::ssize(words_[word]),
        [](char letter) { return letter == 'D' || letter == 'd'; }, 'e');
    const std::optional<double> number = to_number(words_[word]);
    if (!number) fail("the value is not a number that a double can hold");
    return *number;
  }

  void add(std::int64_t row, std::int64_t column, double number) {
    const MatrixEntry entry{static_cast<MatrixIndex>(row), static_cast<MatrixIndex>(column),
                            number};
    entries_.push_back(entry);
    if (mirror_sign_ != 0 && row != column)
      entries_.push_back({entry.column, entry.row, mirror_sign_ * number});
  }

  std::istream& file_;
  SourceLine where_;
  std::vector<std::string>& assumed_;
  std::vector<char> line_ = std::vector<char>(mebibyte);
  std::vector<std::string_view> words_;
  bool has_banner_ = false;
  bool is_dense_ = false;
  bool is_pattern_ = false;
  int mirror_sign_ = 0;
  std::int64_t rows_ = -1;
  std::int64_t columns_ = 0;
  std::int64_t stored_ = 0;
  std::vector<MatrixEntry> entries_;
};

}  // namespace

SparseMatrix read_matrix_market(const std::string& path, std::vector<std::string>& assumed) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError({path}, "cannot read it: " + std::generic_category().message(errno));
  return parse_matrix_market(file, path, assumed);
}

SparseMatrix parse_matrix_market(std::istream& text, const std::string& source,
                                 std::vector<std::string>& assumed) {
  return MatrixMarketReader(text, source, assumed).read();
}

}  // namespace collcast
