#pragma once

#include <span>

#include "collectives/algorithms/sparse_exchange.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// y = A x for the rows from `first` up to `end`.
void multiply_rows(const SparseMatrix& matrix, MatrixIndex first, MatrixIndex end, const double* x,
                   double* y);

/// One process's part of a distributed product. Making and destroying one are collective.
class SparseProduct {
 public:
  SparseProduct(const SparseMatrix& whole, std::span<const double> x,
                const spmv::Candidate& candidate, Communicator processes);
  SparseProduct(const SparseProduct&) = delete;
  SparseProduct& operator=(const SparseProduct&) = delete;
  ~SparseProduct();

  /// Exchanges x, and multiplies.
  void run();

  [[nodiscard]] const Communicator& processes() const { return processes_; }
  [[nodiscard]] MatrixIndex first_row() const { return first_row_; }
  [[nodiscard]] const std::vector<double>& y() const { return y_; }

 private:
  /// `place` is in this process's x; `remote_place` is in the owner's.
  struct Piece {
    Rank peer = 0;
    MatrixIndex place = 0;
    MatrixIndex count = 0;
    MatrixIndex remote_place = 0;
    std::vector<MatrixIndex> packed_places;
    std::vector<double> packed;
  };
  struct Step {
    std::vector<Piece> receives;
    std::vector<Piece> sends;
  };

  /// Gives each entry of x that comes here a place, and returns how many places there are.
  MatrixIndex lay_out(const spmv::Partition& partition, std::vector<MatrixIndex>& place_of);
  void send_and_receive(Step& step);
  void fetch();

  spmv::Candidate candidate_;
  Communicator processes_;
  Communicator node_;
  SparseMatrix part_;
  MatrixIndex first_row_ = 0;
  std::vector<MatrixIndex> thread_rows_;
  std::vector<int> owned_begin_;
  std::vector<int> owned_counts_;
  std::vector<Step> steps_;
  std::vector<MPI_Request> requests_;
  std::vector<double> private_x_;
  double* x_ = nullptr;
  std::vector<double> y_;
  MPI_Win node_window_ = MPI_WIN_NULL;
  MPI_Win job_window_ = MPI_WIN_NULL;
};

}  // namespace collcast::probe
