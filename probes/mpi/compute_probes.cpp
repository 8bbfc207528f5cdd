#include "probes/mpi/compute_probes.hpp"

#include <memory>

#include "probes/mpi/borrowed_cores.hpp"
#include "probes/mpi/sampler.hpp"
#include "probes/mpi/sparse_product.hpp"

namespace collcast::probe {
namespace {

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

/// Times the kernel on the first `cores` ranks, while the rest sleep.
void time_kernel(const std::vector<Probe>& kinds, int cores, const SamplingPlan& plan,
                 Output& output) {
  if (const Communicator ranks = Communicator::of_first(cores)) {
    std::vector<Trial> trials;
    for (const Probe kind : kinds) {
      for (Bytes bytes = 16 * kibibyte; bytes <= 64 * mebibyte; bytes *= 4) {
        const auto product = std::make_shared<MadeUpProduct>(kind, bytes, plan.seed);
        const double per = kind == Probe::scattered_read ? product->matrix().nonzeros() : 1;
        trials.push_back({{.kind = kind, .bytes = bytes, .ranks = cores}, [=, &ranks](int) {
                            return steady_us(ranks, [&] { product->run(); }) / per;
                          }});
      }
    }
    compare(ranks, trials, plan, [&](const Measurement& row) { output.add(row); });
  }
  World::rest_until_all_arrive();
}

void time_threads(const World& world, int threads, const SamplingPlan& plan, Output& output) {
  const BorrowedCores borrowed(world);
  if (const Communicator alone = Communicator::of_first(1)) {
    std::vector<int> visits(static_cast<std::size_t>(threads));
    const auto fork_and_join = [&] {
#pragma omp parallel for schedule(static, 1) num_threads(threads)
      for (int thread = 0; thread < threads; ++thread) ++visits[thread];
    };
    borrowed.location(threads);
    compare(alone,
            {{{.kind = Probe::thread_sync, .ranks = threads},
              [&](int) { return steady_us(alone, fork_and_join); }}},
            plan, [&](const Measurement& row) { output.add(row); });
    BorrowedCores::release();
  }
  World::rest_until_all_arrive();
}

}  // namespace

void probe_compute(const World& world, const Options& options, double budget_s, Output& output) {
  const auto plan = [&](double share) {
    return SamplingPlan{share * budget_s, options.least_samples.value_or(7), options.seed,
                        "compute"};
  };
  const Layout layout = world.layout_of_first(world.size());
  const int cores = layout.placement == Placement::block ? layout.ranks_per_node : 1;
  time_kernel({Probe::sparse_stream, Probe::scattered_read, Probe::uneven_row}, 1, plan(0.6),
              output);
  if (cores == 1) return;
  time_kernel({Probe::sparse_stream}, cores, plan(0.3), output);
  time_threads(world, cores, plan(0.1), output);
}

}  // namespace collcast::probe
