// collcast-against-eigen MATRIX CORES_PER_NODE checks every candidate's product against Eigen's.
// With no CORES_PER_NODE it prints the best times of our kernel and of Eigen's, in µs.

#include <Eigen/SparseCore>
#include <iostream>

#include "probes/mpi/sampler.hpp"
#include "probes/mpi/sparse_product.hpp"

namespace collcast::probe {
namespace {

using EigenMatrix = Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>>;

void race(const SparseMatrix& matrix, const EigenMatrix& theirs, const Eigen::VectorXd& x) {
  Eigen::VectorXd y(matrix.rows());
  // One product of a small matrix is quicker than the clock can tell.
  const int repeats = 1 + 100'000 / (matrix.nonzeros() + 1);
  const auto mean_us = [&](const auto& multiply) {
    return time_us([&] {
             for (int repeat = 0; repeat < repeats; ++repeat) multiply();
           }) /
           repeats;
  };
  double own_us = 1e30;
  double eigen_us = 1e30;
  for (int round = 0; round < 50; ++round) {
    own_us = std::min(
        own_us, mean_us([&] { multiply_rows(matrix, 0, matrix.rows(), x.data(), y.data()); }));
    eigen_us = std::min(eigen_us, mean_us([&] { y.noalias() = theirs * x; }));
  }
  std::cout << own_us << ' ' << eigen_us << '\n';
}

void compare(const SparseMatrix& matrix, const EigenMatrix& theirs, const Eigen::VectorXd& x,
             Rank cores) {
  const World world;
  const Eigen::VectorXd expected = theirs * x;
  const std::vector<spmv::Candidate> candidates = spmv::all_candidates(world.size() / cores, cores);
  long rows_right = 0;
  for (const spmv::Candidate& candidate : candidates) {
    Communicator processes = Communicator::of_first(candidate.processes(), candidate.threads);
    if (!processes) continue;
    SparseProduct product(matrix, {x.data(), static_cast<std::size_t>(x.size())}, candidate,
                          std::move(processes));
    product.run();
    Eigen::Index row = product.first_row();
    for (const double value : product.y())
      rows_right += std::abs(value - expected[row++]) <= 1e-12 * expected.norm() ? 1 : 0;
  }
  MPI_Allreduce(MPI_IN_PLACE, &rows_right, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (world.rank() == 0)
    std::cout << candidates.size() << " candidates, "
              << std::ssize(candidates) * matrix.rows() - rows_right << " rows wrong\n";
}

}  // namespace
}  // namespace collcast::probe

int main(int count, char** arguments) try {
  using namespace collcast::probe;
  int threads = 0;
  MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &threads);
  std::vector<std::string> assumed;
  const collcast::SparseMatrix matrix =
      collcast::read_matrix_market(count > 1 ? arguments[1] : "", assumed);
  const EigenMatrix theirs(matrix.rows(), matrix.columns, matrix.nonzeros(),
                           matrix.row_begin.data(), matrix.column_of.data(), matrix.values.data());
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(matrix.columns, 1, 2);
  if (count > 2) {
    compare(matrix, theirs, x, std::stoi(arguments[2]));
  } else {
    race(matrix, theirs, x);
  }
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
