#pragma once

#include "models/training_trace.hpp"

namespace collcast {

/// How a GPU's calls and its computing wait for each other. A trace does not record that, so it is
/// read from the timeline. docs/training.md has the rules.
class Overlap {
 public:
  /// The trace must outlive this.
  explicit Overlap(const TrainingTrace& trace);

  /// Each call's time while no kernel computes, and no earlier call is still running.
  [[nodiscard]] const std::vector<double>& exposed_us() const { return exposed_us_; }

  /// What each call adds to the run if the calls take `lengths_us`. With `waits_early`, a hidden
  /// call that is no reduction is needed as soon as it ended in the trace.
  [[nodiscard]] std::vector<double> delays_us(const std::vector<double>& lengths_us,
                                              bool waits_early) const;

 private:
  struct Ties {
    double ready_us = 0;  ///< From here on it could have run.
    double needed_us = 0;
    std::optional<double> idle_from_us;  ///< If the GPU stood waiting for it.
    std::optional<std::size_t> before;   ///< In its stream.
  };

  [[nodiscard]] double last_computing_end_us(double before_us) const;
  void find_exposed();
  void tie_to_computing(std::size_t index, std::optional<double> next_begin_us);

  const TrainingTrace& trace_;
  std::vector<Ties> ties_;
  std::vector<double> exposed_us_;
};

}  // namespace collcast
