#pragma once

#include <functional>
#include <vector>

#include "probes/profiler/clock.hpp"
#include "probes/profiler/tally.hpp"

namespace collcast::profiler {

/// The latest calls on one communicator. Its ranks make them in the same order, so one reduction of
/// a batch's time stamps tells when the last rank came to each, and no call needs a barrier.
class Arrivals {
 public:
  /// 48 KiB at most for a communicator, and one message of 16 KiB for that many calls.
  static constexpr std::size_t longest_batch = 1024;

  struct Call {
    CallKind kind;
    double entered_s = 0;
    double left_s = 0;
  };

  /// True when the batch is full, which is at the same call on every rank.
  bool add(const Call& call) {
    calls_.push_back(call);
    return calls_.size() >= batch_;
  }

  /// Starts the reduction, unless there are no calls or it has begun. It is collective on `ranks`.
  void post(MPI_Comm ranks, const CommonClock& clock);
  /// Whether the reduction is over, after waiting for it at most `patience_s`.
  bool complete(double patience_s);

  /// Hands over the calls, with no waiting if none was exchanged, and begins a new batch. Returns
  /// the seconds by which ranks seemed to leave a call that needs all before the last had come.
  double drain(const std::function<void(const CallKind&, const Amounts&)>& take);

 private:
  /// Short batches come first, so that the clocks' drift is soon known.
  std::size_t batch_ = 32;
  std::vector<Call> calls_;
  std::vector<double> latest_s_;  ///< For each call, the last entry and the last exit.
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace collcast::profiler
