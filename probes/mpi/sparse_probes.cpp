#include "probes/mpi/sparse_probes.hpp"

#include <cmath>
#include <memory>
#include <numeric>

#include "probes/mpi/borrowed_cores.hpp"
#include "probes/mpi/sampler.hpp"
#include "probes/mpi/sparse_product.hpp"

namespace collcast::probe {
namespace {

/// Sums in another order differ by rounding, in proportion to the terms' sizes.
void require_right_product(SparseProduct& product, const SparseMatrix& matrix,
                           const std::vector<double>& x, const std::string& name) {
  product.run();
  MatrixIndex row = product.first_row();
  for (const double found : product.y()) {
    double sum = 0;
    double size = 0;
    for (MatrixIndex place = matrix.row_begin[row]; place < matrix.row_begin[row + 1]; ++place) {
      const double term = matrix.values[place] * x[matrix.column_of[place]];
      sum += term;
      size += std::abs(term);
    }
    if (std::isfinite(size) && !(std::abs(found - sum) <= 1e-9 * size))
      throw Error(name + " gave a wrong product");
    ++row;
  }
}

}  // namespace

void probe_spmv(const World& world, const Options& options, double budget_s, Output& output) {
  const Rank cores = options.call.layout.ranks_per_node;
  const Rank wanted = options.ranks.empty() ? world.size() : options.ranks.front();
  const Layout layout = world.layout_of_first(world.size());
  if (world.size() != wanted || cores < 1 || layout.ranks_per_node % cores != 0 ||
      world.size() % cores != 0 || (cores > 1 && layout.placement != Placement::block)) {
    throw Error("the launcher must start " + std::to_string(wanted) +
                " ranks, one for each core, " + std::to_string(cores) + " in a row on each node");
  }
  std::vector<std::string> assumed;
  const SparseMatrix matrix = read_matrix_market(options.matrix, assumed);
  std::vector<double> x(static_cast<std::size_t>(matrix.columns));
  std::iota(x.begin(), x.end(), 1.0);
  const BorrowedCores borrowed(world);
  std::vector<Trial> trials;
  for (const spmv::Candidate& candidate : spmv::all_candidates(world.size() / cores, cores)) {
    if (!options.algorithms.empty() &&
        std::ranges::count(options.algorithms, candidate.name()) == 0)
      continue;
    std::shared_ptr<SparseProduct> product;
    if (Communicator processes = Communicator::of_first(candidate.processes(), candidate.threads)) {
      product = std::make_shared<SparseProduct>(matrix, x, candidate, std::move(processes));
    }
    // Runs `work` with the threads on their cores, while the ranks that own those sleep.
    const auto on_own_cores = [product, threads = candidate.threads, &borrowed](const auto& work) {
      if (product) {
        borrowed.location(threads);
        work(*product);
        BorrowedCores::release();
      }
      if (threads > 1) World::rest_until_all_arrive();
    };
    on_own_cores(
        [&](SparseProduct& own) { require_right_product(own, matrix, x, candidate.name()); });
    trials.push_back(
        {{.kind = Probe::spmv, .ranks = candidate.processes(), .algorithm = candidate.name()},
         [on_own_cores](int) {
           double mean_us = 0;
           on_own_cores([&](SparseProduct& own) {
             mean_us = steady_us(own.processes(), [&] { own.run(); });
           });
           return mean_us;
         }});
  }
  compare(Communicator::of_first(world.size()), trials,
          {budget_s, options.least_samples.value_or(9), options.seed, "spmv"},
          [&](const Measurement& row) { output.add(row); });
}

}  // namespace collcast::probe
