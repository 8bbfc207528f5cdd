#pragma once

#include "models/physics.hpp"
#include "models/sparse_matrix.hpp"

namespace collcast::spmv {

/// For a machine that was not probed: 8 GB/s a core from memory, and three levels of cache.
Compute typical_compute();

/// What one thread takes for any run of a matrix's rows.
class KernelCost {
 public:
  KernelCost(const SparseMatrix& matrix, const Compute& compute, bool node_is_busy);

  [[nodiscard]] double time_us(MatrixIndex first_row, MatrixIndex end_row) const;

 private:
  const SparseMatrix& matrix_;
  const Curve& stream_;
  const Curve& stream_alone_;
  const Curve& uneven_row_;
  // Both are sums over the rows before each.
  std::vector<double> scattered_us_{0};
  std::vector<MatrixIndex> uneven_rows_{0};
};

}  // namespace collcast::spmv
