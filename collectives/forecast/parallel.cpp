#include "collectives/forecast/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace collcast {
namespace {

thread_local std::stop_token work_stop;
thread_local bool is_inside_a_call = false;
std::atomic<std::size_t> calls_done = 0;
std::atomic<std::size_t> calls_planned = 0;

/// One call of a `parallel_for`, which counts as done when it ends.
class CountedCall {
 public:
  CountedCall() : is_outermost_(!std::exchange(is_inside_a_call, true)) {}
  CountedCall(const CountedCall&) = delete;
  CountedCall& operator=(const CountedCall&) = delete;
  ~CountedCall() {
    is_inside_a_call = !is_outermost_;
    if (is_outermost_) ++calls_done;
  }

 private:
  bool is_outermost_;
};

}  // namespace

Progress latest_progress() { return {calls_done, calls_planned}; }

void stop_work_when(std::stop_token token) { work_stop = std::move(token); }

void throw_if_stopped() {
  if (work_stop.stop_requested()) throw Stopped();
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  parallel_for(count, work, count);
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work,
                  std::size_t most_threads) {
  static const std::size_t cores = std::max(1U, std::thread::hardware_concurrency());
  thread_local bool is_worker = false;
  const std::stop_token stop = work_stop;
  const auto work_unless_stopped = [&](std::size_t index) {
    if (stop.stop_requested()) throw Stopped();
    const CountedCall counted;
    work(index);
  };
  if (!is_inside_a_call) {
    calls_done = 0;
    calls_planned = count;
  }
  if (is_worker || std::min(count, most_threads) <= 1) {
    for (std::size_t index = 0; index < count; ++index) work_unless_stopped(index);
    return;
  }
  std::atomic<std::size_t> next = 0;
  std::mutex failure_lock;
  std::pair<std::size_t, std::exception_ptr> failure(count, nullptr);
  const auto take_turns = [&] {
    is_worker = true;
    work_stop = stop;
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work_unless_stopped(index);
      } catch (...) {
        const std::scoped_lock lock(failure_lock);
        if (index < failure.first) failure = {index, std::current_exception()};
        next = count;
      }
    }
    is_worker = false;
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min({cores, count, most_threads}))
      helpers.emplace_back(take_turns);
    take_turns();
  }
  if (failure.second) std::rethrow_exception(failure.second);
}

}  // namespace collcast
