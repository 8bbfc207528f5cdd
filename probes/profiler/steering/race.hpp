#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "collectives/plan/outcomes.hpp"

namespace collcast::profiler {

/// The choices of one rule take turns at like calls, and the slow ones drop out. All ranks are
/// given the same times, so they all come to the same turns and the same winner.
class Race {
 public:
  explicit Race(std::size_t choices) {
    for (std::size_t choice = 0; choice < choices; ++choice) runners_.push_back({choice});
  }

  [[nodiscard]] bool is_over() const { return runners_.size() == 1; }
  /// The choice whose turn it is, or the winner.
  [[nodiscard]] std::size_t next() const { return runners_[turn_].choice; }

  void record(double time_us) {
    runners_[turn_].best_us = std::min(runners_[turn_].best_us, time_us);
    if (++turn_ < runners_.size()) return;
    turn_ = 0;
    ++rounds_;
    // One time may be a stall, or may have paid for a new connection.
    constexpr std::size_t fewest_rounds = 3;
    constexpr double hopeless_factor = 1.5;
    if (rounds_ < fewest_rounds) return;
    const Runner leader = std::ranges::min(runners_, {}, &Runner::best_us);
    std::erase_if(runners_, [&](const Runner& each) {
      return each.best_us > hopeless_factor * leader.best_us;
    });
    if (rounds_ == CallOutcomes::most_times) runners_ = {leader};
  }

 private:
  struct Runner {
    std::size_t choice;
    double best_us = std::numeric_limits<double>::infinity();
  };

  std::vector<Runner> runners_;
  std::size_t turn_ = 0;
  std::size_t rounds_ = 0;
};

}  // namespace collcast::profiler
