#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <stop_token>

namespace collcast {

/// Calls `work(0)` ... `work(count - 1)` on all cores, or on this thread alone if it is already one
/// of several. If any call throws, so does this, with the error of the lowest index.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);
/// The same on at most so many cores, where each call takes much memory.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work,
                  std::size_t most_threads);

/// How far the latest `parallel_for` that no other encloses has come. Any thread may ask.
struct Progress {
  std::size_t done = 0;
  std::size_t count = 0;
};
Progress latest_progress();

/// No `Error`, so that nothing takes it for a fault of one input and goes on.
class Stopped : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "stopped on request"; }
};

/// Once `token` asks, every `parallel_for` under this thread throws `Stopped` before its next call.
void stop_work_when(std::stop_token token);

/// For long work that is no `parallel_for`.
void throw_if_stopped();

}  // namespace collcast
