#include "probes/mpi/borrowed_cores.hpp"

#include <omp.h>

#include <cstring>

namespace collcast::probe {
namespace {

void run_on(const cpu_set_t& cpus) { sched_setaffinity(0, sizeof cpus, &cpus); }

void run_anywhere() {
  cpu_set_t all;
  std::memset(&all, 0xFF, sizeof all);
  run_on(all);
}

// GCC's OpenMP counts the usable cores as it loads, and lets any further threads sleep between
// loops, which a real hybrid job's never do. So the launcher's binding is lifted until then.
cpu_set_t launched_on;

void lift_binding(int /*count*/, char** /*arguments*/, char** /*environment*/) {
  if (sched_getaffinity(0, sizeof launched_on, &launched_on) == 0) run_anywhere();
}
[[gnu::used, gnu::section(".preinit_array")]] const auto before_libraries_load = &lift_binding;
[[gnu::constructor]] void restore_binding() { run_on(launched_on); }

}  // namespace

BorrowedCores::BorrowedCores(const World& world)
    : self_(world.rank()), cpus_(static_cast<std::size_t>(world.size())) {
  cpu_set_t own{};
  sched_getaffinity(0, sizeof(own), &own);
  MPI_Allgather(&own, sizeof(own), MPI_BYTE, cpus_.data(), sizeof(own), MPI_BYTE, MPI_COMM_WORLD);
}

void BorrowedCores::location(int threads) const {
  if (threads == 1) return;
  // New threads inherit this, and so do not start by spinning on one core.
  run_anywhere();
#pragma omp parallel for schedule(static, 1) num_threads(threads)
  for (int thread = 0; thread < threads; ++thread) run_on(cpus_[self_ + thread]);
}

void BorrowedCores::release() { omp_pause_resource_all(omp_pause_hard); }

}  // namespace collcast::probe
