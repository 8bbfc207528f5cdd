#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>

namespace collcast::cli {

/// The server's limit. Each connection is one, and holds a thread.
constexpr int most_open_files = 4096;

/// The requests that are being worked on, or wait for their turn.
class RunningRequests {
 public:
  /// The far end of a request's connection.
  using Client = std::pair<std::string, int>;

  /// Does `work`, which must not throw, once fewer than the limit are at work. False if it was
  /// stopped.
  bool run(Client client, const std::function<void()>& work);

  /// Stops the work of those whose client has closed its connection.
  void stop_abandoned();
  /// Stops them all, and any that come later.
  void stop_all();

 private:
  struct Running {
    Client client;
    std::stop_source stop;
    bool is_new = true;  ///< Most requests end before it is worth looking for their connection.
  };

  std::mutex lock_;
  std::condition_variable_any turn_;
  std::list<Running> all_;
  std::size_t at_work_ = 0;
  bool is_closed_ = false;
};

}  // namespace collcast::cli
