#include "probes/mpi/sparse_probes.hpp"

#include <sched.h>

#include <cmath>
#include <memory>
#include <numeric>

#include "probes/mpi/sampler.hpp"
#include "probes/mpi/sparse_product.hpp"

namespace collcast::probe {
namespace {

double warm_mean_us(int repeats, const std::function<void()>& action) {
  action();
  return time_us([&] {
           for (int repeat = 0; repeat < repeats; ++repeat) action();
         }) /
         repeats;
}

/// Lets this rank's threads run wherever the ranks that they replace may. Making one is collective.
class BorrowedCores {
 public:
  explicit BorrowedCores(const World& world)
      : self_(world.rank()), cpus_(static_cast<std::size_t>(world.size())) {
    cpu_set_t own{};
    sched_getaffinity(0, sizeof(own), &own);
    MPI_Allgather(&own, sizeof(own), MPI_BYTE, cpus_.data(), sizeof(own), MPI_BYTE, MPI_COMM_WORLD);
  }

  void seat(int threads) const {
#pragma omp parallel for schedule(static, 1) num_threads(threads)
    for (int thread = 0; thread < threads; ++thread)
      sched_setaffinity(0, sizeof(cpu_set_t), &cpus_[self_ + thread]);
  }

 private:
  int self_;
  std::vector<cpu_set_t> cpus_;
};

/// A matrix whose rows are short and close to the diagonal, unless the probe asks for otherwise.
class MadeUpProduct {
 public:
  MadeUpProduct(Probe kind, Bytes bytes, unsigned seed) {
    const bool scatters = kind == Probe::scattered_read;
    constexpr MatrixIndex scattered_rows = 1 << 17;
    const auto rows = static_cast<MatrixIndex>(
        scatters ? scattered_rows : bytes / streamed_bytes(1, probed_row_length));
    matrix_.columns = scatters ? static_cast<MatrixIndex>(bytes / Bytes{sizeof(double)})
                               : rows + 2 * probed_row_length;
    std::mt19937 dice(seed);
    for (MatrixIndex row = 0; row < rows; ++row) {
      const auto length = static_cast<MatrixIndex>(
          kind == Probe::uneven_row ? 1 + dice() % (2 * probed_row_length - 1) : probed_row_length);
      for (MatrixIndex index = 0; index < length; ++index)
        matrix_.column_of.push_back(scatters ? static_cast<MatrixIndex>(dice() % matrix_.columns)
                                             : row + index);
      matrix_.row_begin.push_back(static_cast<MatrixIndex>(matrix_.column_of.size()));
    }
    matrix_.values.assign(matrix_.column_of.size(), 1);
    x_.assign(static_cast<std::size_t>(matrix_.columns), 1);
    y_.resize(static_cast<std::size_t>(rows));
  }

  [[nodiscard]] const SparseMatrix& matrix() const { return matrix_; }
  void run() { multiply_rows(matrix_, 0, matrix_.rows(), x_.data(), y_.data()); }

 private:
  SparseMatrix matrix_;
  std::vector<double> x_;
  std::vector<double> y_;
};

/// Times one series on the first `cores` ranks, while the rest sleep.
void time_kernel(Probe kind, int cores, const SamplingPlan& plan, Output& output) {
  std::vector<int> members(static_cast<std::size_t>(cores));
  std::iota(members.begin(), members.end(), 0);
  if (const Communicator ranks = Communicator::of(members)) {
    std::vector<Trial> trials;
    for (Bytes bytes = 16 * kibibyte; bytes <= 64 * mebibyte; bytes *= 4) {
      const auto product = std::make_shared<MadeUpProduct>(kind, bytes, plan.seed);
      const double per = kind == Probe::scattered_read ? product->matrix().nonzeros() : 1;
      trials.push_back({{.kind = kind, .bytes = bytes, .ranks = cores}, [=](int repeats) {
                          return warm_mean_us(repeats, [&] { product->run(); }) / per;
                        }});
    }
    sample(ranks, trials, plan, [&](const Measurement& row) { output.add(row); });
  }
  World::rest_until_all_arrive();
}

void require_right_product(SparseProduct& product, const SparseMatrix& matrix,
                           const std::vector<double>& x, const std::string& name) {
  product.run();
  std::vector<double> expected(static_cast<std::size_t>(matrix.rows()));
  const MatrixIndex first = product.first_row();
  multiply_rows(matrix, first, first + static_cast<MatrixIndex>(product.y().size()), x.data(),
                expected.data());
  const auto same = [](double one, double other) {
    return one == other || (std::isnan(one) && std::isnan(other));
  };
  if (!std::equal(product.y().begin(), product.y().end(), expected.begin() + first, same))
    throw Error(name + " gave a wrong product");
}

}  // namespace

void probe_compute(const World& world, const Options& options, double budget_s, Output& output) {
  const SamplingPlan plan{budget_s / 5, options.least_samples.value_or(7), options.seed, "compute"};
  const Layout layout = world.layout_of_first(world.size());
  const int cores = layout.placement == Placement::block ? layout.ranks_per_node : 1;
  for (const Probe kind : {Probe::sparse_stream, Probe::scattered_read, Probe::uneven_row})
    time_kernel(kind, 1, plan, output);
  if (cores == 1) return;
  time_kernel(Probe::sparse_stream, cores, plan, output);
  const BorrowedCores borrowed(world);
  if (const Communicator alone = Communicator::of({0})) {
    borrowed.seat(cores);
    std::vector<int> visits(static_cast<std::size_t>(cores));
    const auto fork_and_join = [&] {
#pragma omp parallel for schedule(static, 1) num_threads(cores)
      for (int thread = 0; thread < cores; ++thread) ++visits[thread];
    };
    sample(alone,
           {{{.kind = Probe::thread_sync, .ranks = cores},
             [&](int repeats) { return warm_mean_us(repeats, fork_and_join); }}},
           plan, [&](const Measurement& row) { output.add(row); });
  }
  World::rest_until_all_arrive();
}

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
  std::vector<int> everyone(static_cast<std::size_t>(world.size()));
  std::iota(everyone.begin(), everyone.end(), 0);
  std::vector<Trial> trials;
  for (const spmv::Candidate& candidate : spmv::all_candidates(world.size() / cores, cores)) {
    if (!options.algorithms.empty() &&
        std::ranges::count(options.algorithms, candidate.name()) == 0)
      continue;
    std::vector<int> members;
    for (int rank = 0; rank < world.size(); rank += candidate.threads) members.push_back(rank);
    std::shared_ptr<SparseProduct> product;
    if (Communicator processes = Communicator::of(members)) {
      product = std::make_shared<SparseProduct>(matrix, x, candidate, std::move(processes));
      require_right_product(*product, matrix, x, candidate.name());
    }
    const auto run = [product, threads = candidate.threads, &borrowed](int repeats) {
      double mean_us = 0;
      if (product) {
        borrowed.seat(threads);
        product->run();
        product->processes().synchronise();
        // A solver runs many in a row, and a few of the short ones would be lost in the noise.
        constexpr double least_us = 4000;
        const double once_us = product->processes().largest(time_us([&] { product->run(); }));
        mean_us = warm_mean_us(std::max(repeats, static_cast<int>(least_us / (once_us + 1))),
                               [&] { product->run(); });
      }
      World::rest_until_all_arrive();
      return mean_us;
    };
    trials.push_back(
        {{.kind = Probe::spmv, .ranks = candidate.processes(), .algorithm = candidate.name()},
         run,
         0.25});
  }
  sample(Communicator::of(everyone), trials,
         {budget_s, options.least_samples.value_or(9), options.seed, "spmv"},
         [&](const Measurement& row) { output.add(row); });
}

}  // namespace collcast::probe
