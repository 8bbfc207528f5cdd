#include "probes/profiler/clock.hpp"

#include <ctime>
#include <fstream>
#include <limits>
#include <string>

namespace collcast::profiler {
namespace {

/// The quickest of these is used; the first also opens the connection.
constexpr int round_trips = 10;
/// Over less, the error of two offsets is larger than a crystal's drift.
constexpr double least_drift_span_s = 0.5;

}  // namespace

double local_s() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

std::uint64_t clock_identity() {
  std::string identity;
  // A container may shift its host's clock.
  for (const char* path : {"/proc/sys/kernel/random/boot_id", "/proc/self/timens_offsets"}) {
    std::string line;
    std::getline(std::ifstream(path), line);
    identity += line;
  }
  return std::hash<std::string>()(identity);
}

void CommonClock::align(MPI_Comm ranks) {
  // The program may have receives posted that match any message; and unlike a duplicate, a split
  // calls none of its attribute callbacks.
  MPI_Comm own = MPI_COMM_NULL;
  PMPI_Comm_split(ranks, 0, 0, &own);
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(own, &rank);
  PMPI_Comm_size(own, &size);
  double quickest_s = std::numeric_limits<double>::infinity();
  const CommonClock before = *this;
  for (int reach = 1; reach < size; reach *= 2) {
    const bool leads = rank < reach && rank + reach < size;
    const bool follows = rank >= reach && rank < 2 * reach;
    for (int trip = 0; leads && trip < round_trips; ++trip) {
      PMPI_Recv(nullptr, 0, MPI_BYTE, rank + reach, 0, own, MPI_STATUS_IGNORE);
      const double common_s = at(local_s());
      PMPI_Send(&common_s, 1, MPI_DOUBLE, rank + reach, 0, own);
    }
    for (int trip = 0; follows && trip < round_trips; ++trip) {
      double common_s = 0;
      const double asked_s = local_s();
      PMPI_Sendrecv(nullptr, 0, MPI_BYTE, rank - reach, 0, &common_s, 1, MPI_DOUBLE, rank - reach,
                    0, own, MPI_STATUS_IGNORE);
      const double trip_s = local_s() - asked_s;
      if (trip_s >= quickest_s) continue;
      quickest_s = trip_s;
      aligned_s_ = asked_s + trip_s / 2;
      offset_s_ = common_s - aligned_s_;
    }
    if (follows && before.aligned_s_ > 0 && aligned_s_ - before.aligned_s_ >= least_drift_span_s)
      drift_ = (offset_s_ - before.offset_s_) / (aligned_s_ - before.aligned_s_);
  }
  if (rank == 0) {
    aligned_s_ = local_s();
    offset_s_ = before.at(aligned_s_) - aligned_s_;
  }
  PMPI_Comm_free(&own);
}

}  // namespace collcast::profiler
