#pragma once

#include <vector>

#include "probes/mpi/buffer.hpp"
#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Buffers that successive calls share.
struct Workspace {
  Buffer input;
  Buffer output;
};

/// One rank's part in one call of a collective, with small whole numbers as data so that every sum
/// is exact.
class LibraryCall {
 public:
  LibraryCall(const Problem& problem, int rank, Workspace& space);

  /// Writes this rank's input, and wipes its output.
  void prepare() const;
  void run(const Communicator& ranks) const;
  [[nodiscard]] bool has_right_result() const;

 private:
  /// Where element `index` of the input or output stands in a schedule's buffer.
  [[nodiscard]] Elements input_position(Elements index) const;
  [[nodiscard]] Elements output_position(Elements index) const;
  [[nodiscard]] Elements input_count() const;
  [[nodiscard]] Elements output_count() const;

  Problem problem_;
  int rank_;
  Workspace& space_;
  std::vector<int> counts_;
};

}  // namespace collcast::probe
