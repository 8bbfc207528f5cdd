#pragma once

#include <array>
#include <functional>
#include <queue>
#include <vector>

#include "collectives/timing/pricer.hpp"

namespace collcast {

/// Links and memories that serve all their transfers at once, each at an equal rate.
class SharedResources {
 public:
  struct Completion {
    std::uint32_t message;
    Resource resource;
    double spent_us;        ///< From entry to exit.
    bool is_alarm = false;  ///< `message` is then the alarm's number.
  };

  /// Gives a resource `work_us` to do for a message from `time_us`, or from now if that has passed.
  /// Memory grows with the highest `use.id`.
  void submit(std::uint32_t message, const Use& use, double work_us, double time_us);

  /// Has `next` return at `time_us`, or now if that has passed.
  void set_alarm(std::uint32_t number, double time_us) {
    calendar_.push({std::max(now_us_, time_us), number, alarm});
  }
  [[nodiscard]] double now_us() const { return now_us_; }

  /// Advances to the next job that ends; nothing once all have.
  std::optional<Completion> next();

 private:
  template <typename Item>
  using MinHeap = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

  static constexpr std::uint32_t no_work = ~0U;
  static constexpr std::uint32_t alarm = no_work - 1;

  /// One of the jobs that a message begins at one time, in a list.
  struct Work {
    double us;
    std::uint32_t server;
    std::uint32_t next;
  };
  /// A message enters its resources or, with no work, a server looks for jobs that have ended.
  struct Event {
    double time_us;
    std::uint32_t subject;
    std::uint32_t first_work;
  };
  /// A radix heap: no event is earlier than the last one taken, so each waits in the bucket of the
  /// highest bit in which the two differ. Events at one time, which are common, cost nothing.
  class Calendar {
   public:
    void push(const Event& event);
    std::optional<Event> pop();

   private:
    std::array<std::vector<Event>, 64> buckets_;
    std::uint64_t filled_ = 0;
    std::uint64_t last_ = 0;
  };
  struct Job {
    double service_us;  ///< At which it ends.
    double entered_us;
    std::uint32_t message;

    bool operator>(const Job& other) const { return service_us > other.service_us; }
  };
  struct Server {
    MinHeap<Job> jobs;
    double service_us = 0;  ///< Work done for any one job that has been here all along.
    double updated_us = 0;
    std::optional<double> visit_us;  ///< No job ends before this; later entries may delay it.
    Resource resource = Resource::node_link;
  };

  Server& advance(std::uint32_t id);
  void enter(const Event& event);
  [[nodiscard]] double next_exit_us(const Server& server) const;
  void plan_visit(std::uint32_t id, Server& server);

  double now_us_ = 0;
  Calendar calendar_;
  std::optional<Event> submitted_;  ///< The latest, which may yet gain more work.
  std::vector<Work> works_;
  std::uint32_t first_spare_work_ = no_work;
  std::optional<std::uint32_t> visited_;  ///< The server whose jobs are ending now.
  std::vector<Server> servers_;
};

}  // namespace collcast
