#pragma once

#include <sched.h>

#include <vector>

#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Lets a rank's threads run wherever the ranks after it may, while those sleep. Making one is
/// collective.
class BorrowedCores {
 public:
  explicit BorrowedCores(const World& world);

  void location(int threads) const;
  /// Ends the threads, which would otherwise spin on the cores that they give back.
  static void release();

 private:
  int self_;
  std::vector<cpu_set_t> cpus_;
};

}  // namespace collcast::probe
