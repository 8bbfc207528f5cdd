#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace collcast {

/// A row, a column, or a place among the non-zeros.
using MatrixIndex = std::int32_t;

/// Compressed rows. Explicit zeros count as non-zeros, because a product pays for them.
struct SparseMatrix {
  MatrixIndex columns = 0;
  std::vector<MatrixIndex> row_begin{0};  ///< One more than there are rows.
  std::vector<MatrixIndex> column_of;
  std::vector<double> values;

  [[nodiscard]] MatrixIndex rows() const { return static_cast<MatrixIndex>(row_begin.size() - 1); }
  [[nodiscard]] MatrixIndex nonzeros() const { return row_begin.back(); }
};

/// What a product reads and writes besides x: values, columns, row starts, and y twice.
constexpr std::int64_t streamed_bytes(std::int64_t rows, std::int64_t nonzeros) {
  return 12 * nonzeros + 20 * rows;
}

/// The mean non-zeros in a row of the matrices that the probes make up.
constexpr MatrixIndex probed_row_length = 8;

/// Expands symmetry and sums duplicates. Anything that the file left unsaid is added to `assumed`.
SparseMatrix read_matrix_market(const std::string& path, std::vector<std::string>& assumed);
SparseMatrix parse_matrix_market(std::istream& text, const std::string& source,
                                 std::vector<std::string>& assumed);

}  // namespace collcast
