#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "probes/profiler/program_mpi.hpp"

namespace collcast::profiler {

/// MPI 4 gave many functions a twin that takes 64-bit counts. A program such as mpi4py calls a twin
/// if the name exists, and since we define it, it does even where the library lacks it. This then
/// makes the arguments into those of the plain function, as that program would have.
///
/// `roles` has a letter for each argument, or ends early: `n` is a count; `p` an array with an
/// entry for each peer, `s` the same unless the call is in place, `r` the same at the root alone;
/// `l` an array with an entry for each rank of this group.
class NarrowedCounts {
 public:
  NarrowedCounts(std::string_view roles, std::span<Word> arguments);

  /// False if a count does not fit an `int`.
  [[nodiscard]] bool fit() const { return fit_; }

 private:
  int narrowed(std::int64_t count);

  std::vector<std::vector<int>> arrays_;
  bool fit_ = true;
};

}  // namespace collcast::profiler
