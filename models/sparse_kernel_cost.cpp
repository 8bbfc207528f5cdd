#include "models/sparse_kernel_cost.hpp"

#include <array>
#include <bit>

namespace collcast::spmv {

Compute typical_compute() {
  return {
      .stream = Curve::through({{0, 0}, {mebibyte, 50}, {8 * mebibyte, 1000}}),
      .scattered_read = Curve::through(
          {{32 * kibibyte, 0}, {mebibyte, 3e-4}, {16 * mebibyte, 2e-3}, {256 * mebibyte, 8e-3}}),
      .uneven_row = Curve::through({{256 * kibibyte, 0}, {4 * mebibyte, 5e-3}}),
      .thread_sync_us = 2};
}

KernelCost::KernelCost(const SparseMatrix& matrix, const Compute& compute, bool node_is_busy)
    : matrix_(matrix),
      stream_(node_is_busy && !compute.stream_together.empty() ? compute.stream_together
                                                               : compute.stream),
      stream_alone_(compute.stream),
      uneven_row_(compute.uneven_row) {
  constexpr Bytes line_bytes = 64;
  constexpr MatrixIndex per_line = line_bytes / sizeof(double);
  constexpr MatrixIndex prefetched_within = 1024;
  const MatrixIndex lines = matrix.columns / per_line + 1;
  // A read that comes d reads after the last of its line costs as a random one among d lines.
  std::array<double, 33> read_us{};
  for (std::size_t width = 0; width < read_us.size(); ++width)
    read_us.at(width) =
        compute.scattered_read.at(line_bytes * std::min<Bytes>(lines, (Bytes{3} << width) / 4));
  std::vector<MatrixIndex> last_read(static_cast<std::size_t>(lines) + 1, -lines);
  MatrixIndex previous_length = 0;
  for (MatrixIndex row = 0; row < matrix.rows(); ++row) {
    double sum_us = scattered_us_.back();
    for (MatrixIndex place = matrix.row_begin[row]; place < matrix.row_begin[row + 1]; ++place) {
      const MatrixIndex line = matrix.column_of[place] / per_line + 1;
      const bool follows_its_neighbour =
          std::int64_t{place} - last_read[line - 1] < prefetched_within;
      if (!follows_its_neighbour)
        sum_us += read_us.at(
            std::bit_width(static_cast<std::uint32_t>(std::int64_t{place} - last_read[line])));
      last_read[line] = place;
    }
    scattered_us_.push_back(sum_us);
    const MatrixIndex length = matrix.row_begin[row + 1] - matrix.row_begin[row];
    uneven_rows_.push_back(uneven_rows_.back() + (length == previous_length ? 0 : 1));
    previous_length = length;
  }
}

double KernelCost::time_us(MatrixIndex first_row, MatrixIndex end_row) const {
  const Bytes bytes = streamed_bytes(end_row - first_row,
                                     matrix_.row_begin[end_row] - matrix_.row_begin[first_row]);
  return std::max(stream_.at(bytes), stream_alone_.at(bytes)) + scattered_us_[end_row] -
         scattered_us_[first_row] +
         uneven_row_.at(bytes) * (uneven_rows_[end_row] - uneven_rows_[first_row]);
}

}  // namespace collcast::spmv
