#include "collectives/forecast/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace collcast {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  static const std::size_t cores = std::max(1U, std::thread::hardware_concurrency());
  thread_local bool is_worker = false;
  if (is_worker || count <= 1) {
    for (std::size_t index = 0; index < count; ++index) work(index);
    return;
  }
  std::atomic<std::size_t> next = 0;
  std::mutex failure_lock;
  std::pair<std::size_t, std::exception_ptr> failure(count, nullptr);
  const auto take_turns = [&] {
    is_worker = true;
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index);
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
    while (helpers.size() + 1 < std::min(cores, count)) helpers.emplace_back(take_turns);
    take_turns();
  }
  if (failure.second) std::rethrow_exception(failure.second);
}

}  // namespace collcast
