#pragma once

#include "collectives/schedule/programs.hpp"
#include "collectives/timing/pricer.hpp"

namespace collcast {

/// A base for a program's own event-by-event simulator: programs, clocks and the timeline.
class Simulation {
 public:
  Simulation(const Machine& machine, Model model, const Schedule& schedule,
             std::vector<Span>* timeline);

 protected:
  struct Message {
    Rank from = nobody;
    Rank to = nobody;
    Bytes bytes = 0;
    Passage passage;
    Clock start;
    std::optional<Clock> posted;
    std::optional<Clock> handled;  ///< Only under the receiver rule.
    bool started = false;
    int resources_left = 0;
  };

  struct Process {
    Endpoint clocks;
    std::size_t next = 0;
    std::vector<std::uint32_t> open_sends;
  };

  [[nodiscard]] bool is_done(Rank endpoint) const {
    return processes[endpoint].next == matched.programs[endpoint].size();
  }
  [[nodiscard]] const Operation& next_operation(Rank endpoint) const {
    return matched.programs[endpoint][processes[endpoint].next];
  }
  [[nodiscard]] std::uint32_t next_message(Rank endpoint) const {
    return matched.message_of[endpoint][processes[endpoint].next];
  }

  /// Prices the send that `endpoint` is at.
  Message& address(Rank endpoint);
  /// Spends the time of a copy, a computation or, for any other operation, a reduction.
  void work_locally(Rank endpoint, const Operation& operation);
  void note_transfer(const Message& message, const Clock& arrival);
  /// Throws if some endpoint is stuck.
  Timing finish();

  Pricer pricer;
  MatchedPrograms matched;
  std::vector<Message> messages;
  std::vector<Process> processes;

 private:
  const Schedule& schedule_;
  std::vector<Span>* timeline_;
  std::vector<std::uint32_t> span_ends_;
};

/// LogGOPSim's rules, in which a message takes its receiver's CPU as soon as that is free.
Timing simulate_with_held_receivers(const Machine& machine, Model model, const Schedule& schedule,
                                    std::vector<Span>* timeline);

}  // namespace collcast
