#pragma once

#include <mpi.h>

#include <cstdint>

namespace collcast::profiler {

/// A clock that no time service adjusts, so that two nodes' drift apart evenly.
double local_s() noexcept;

/// Equal for processes whose `local_s` is one and the same clock.
std::uint64_t clock_identity();

/// Turns this rank's time into that of a communicator's first rank.
class CommonClock {
 public:
  [[nodiscard]] double at(double own_s) const {
    return own_s + offset_s_ + drift_ * (own_s - aligned_s_);
  }
  [[nodiscard]] double age_s() const { return local_s() - aligned_s_; }

  /// Measures the offset by round trips down a binomial tree, and the drift since the last time.
  /// Every rank of `ranks` must call this.
  void align(MPI_Comm ranks);

 private:
  double aligned_s_ = 0;
  double offset_s_ = 0;
  double drift_ = 0;
};

}  // namespace collcast::profiler
