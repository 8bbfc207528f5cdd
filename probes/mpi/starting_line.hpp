#pragma once

#include <functional>

#include "probes/mpi/world.hpp"

namespace collcast::probe {

/// Lets ranks begin together. They leave a barrier up to a latency apart, which on a slow network
/// is as long as the call to be timed. There they wait for an agreed moment on rank 0's clock.
/// Every rank must make the same calls.
class StartingLine {
 public:
  explicit StartingLine(const Communicator& ranks);

  /// How long `action` takes this rank, when all begin it together.
  double time_us(const std::function<void()>& action);

 private:
  /// Returns the longest round trip that it met.
  double set_clocks();

  const Communicator& ranks_;
  bool uses_clocks_ = false;
  double offset_us_ = 0;  ///< Added to this rank's clock, it gives rank 0's.
  double notice_us_ = 0;  ///< Long enough for all ranks to learn of a moment before it comes.
  double set_again_us_ = 0;
};

}  // namespace collcast::probe
