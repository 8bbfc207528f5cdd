#pragma once

#include <deque>
#include <list>

#include "collectives/timing/run/mailbox.hpp"

// Where one rank or switch stands in a simulated run.
namespace collcast {

/// A list of instructions under way: a rank's own program, or its part in one collective.
struct Strand {
  /// What a handle names.
  struct Request {
    std::uint32_t flight = Flight::none;
    bool sends = false;
    std::shared_ptr<const bool> is_finished;  ///< Of a launch.
  };

  const Routine* instructions = nullptr;
  std::size_t next = 0;
  std::uint64_t channel = 0;
  std::vector<Request> requests;
  std::shared_ptr<const Routine> routine;  ///< Null for a rank's own program.
  std::shared_ptr<bool> is_finished;
  /// Under the receiver rule, since when its next instruction has had a claim on the CPU.
  double queued_us = 0;

  [[nodiscard]] bool is_at_end() const { return next == instructions->size(); }
  [[nodiscard]] const Instruction& instruction() const { return (*instructions)[next]; }
  Request& request(std::uint32_t handle) {
    if (handle >= requests.size()) requests.resize(handle + 1);
    return requests[handle];
  }
};

struct Actor {
  CriticalPath path;  ///< Its end is when the CPU is free.
  Endpoint ports;
  RankCall call;
  Strand program;
  std::list<Strand> collectives;
  std::vector<std::uint32_t> handshakes;  ///< That wait for its library to run.
  std::deque<std::uint32_t> arrivals;     ///< Under the receiver rule, that wait for its CPU.
  double alarm_us = Flight::unknown_us;
  bool is_finished = false;
  bool is_in_library = false;
  /// Of a parent's long sends that move together: how many have yet to start, and to be posted.
  Rank siblings_unstarted = 0;
  Rank siblings_unposted = 0;
  std::uint64_t sending_for = 0;  ///< The collective of its latest message.

  [[nodiscard]] double cpu_us() const { return path.end_us; }
};

}  // namespace collcast
