#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "models/names.hpp"
#include "models/units.hpp"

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

// The ways in which a job may compute y = A x, split by rows.
namespace collcast::spmv {

enum class Split : std::uint8_t { rows, nonzeros };
enum class Transfer : std::uint8_t { packed, range, block, allgather };
enum class Route : std::uint8_t { standard, two_step, three_step };

}  // namespace collcast::spmv

template <>
struct collcast::Vocabulary<collcast::spmv::Split> {
  using enum spmv::Split;
  static constexpr auto spellings =
      std::to_array<Spelling<spmv::Split>>({{rows, "rows"}, {nonzeros, "nonzeros"}});
};

template <>
struct collcast::Vocabulary<collcast::spmv::Transfer> {
  using enum spmv::Transfer;
  static constexpr auto spellings = std::to_array<Spelling<spmv::Transfer>>(
      {{packed, "packed"}, {range, "range"}, {block, "block"}, {allgather, "allgather"}});
};

template <>
struct collcast::Vocabulary<collcast::spmv::Route> {
  using enum spmv::Route;
  static constexpr auto spellings = std::to_array<Spelling<spmv::Route>>(
      {{standard, "standard"}, {two_step, "2-step"}, {three_step, "3-step"}});
};

namespace collcast::spmv {

struct Candidate {
  Rank nodes = 1;
  Rank processes_per_node = 1;
  Rank threads = 1;
  Split split = Split::rows;
  Transfer transfer = Transfer::packed;
  Route route = Route::standard;
  bool one_sided = false;

  [[nodiscard]] Rank processes() const { return nodes * processes_per_node; }
  [[nodiscard]] Rank node_of(Rank process) const { return process / processes_per_node; }
  /// Such as `4x2/rows/packed/two-sided/standard`.
  [[nodiscard]] std::string name() const;
};

}  // namespace collcast::spmv
