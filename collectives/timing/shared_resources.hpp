#pragma once

#include <functional>
#include <queue>
#include <unordered_map>
#include <vector>

#include "collectives/timing/pricer.hpp"

namespace collcast {

/// Links and memories that serve all their transfers at once, each at an equal rate.
class SharedResources {
 public:
  struct Completion {
    std::uint32_t message;
    Resource resource;
    double spent_us;  ///< From entry to exit.
  };

  /// Gives a resource `work_us` to do for a message from `time_us`, or from now if that has passed.
  void submit(std::uint32_t message, const Use& use, double work_us, double time_us);

  /// Advances to the next job that ends; nothing once all have.
  std::optional<Completion> next();

 private:
  template <typename Item>
  using MinHeap = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

  struct Job {
    double key_us;  ///< Before entry, its time; after, the service at which it ends.
    std::uint32_t message;
    Resource resource;
    std::size_t id;
    double work_us;
    double entered_us;

    bool operator>(const Job& other) const {
      return std::pair(key_us, message) > std::pair(other.key_us, other.message);
    }
  };
  struct Server {
    MinHeap<Job> jobs;
    double service_us = 0;  ///< Work done for any one job that has been here all along.
    double updated_us = 0;
    std::uint64_t version = 0;
  };
  struct Exit {
    double time_us;
    std::size_t id;
    std::uint64_t version;

    auto operator<=>(const Exit&) const = default;
  };

  Server& advance(std::size_t id, double time_us);
  void plan_exit(std::size_t id, Server& server);

  double now_us_ = 0;
  MinHeap<Job> entries_;
  MinHeap<Exit> exits_;
  std::unordered_map<std::size_t, Server> servers_;
};

}  // namespace collcast
