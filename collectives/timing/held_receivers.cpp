#include <cmath>
#include <numeric>
#include <queue>

#include "collectives/timing/simulation.hpp"

namespace collcast {
namespace {

/// Picoseconds, so that rounding does not break the ties that whole nanoseconds would give.
double ticks(const Clock& clock) { return std::round(clock.us * 1e6); }

/// Sends, arrivals and local work all compete for a rank's CPU, oldest first. Data always travels
/// at once; a rendezvous send only completes later. Nothing is shared between ranks.
class HeldReceiverSimulation : public Simulation {
 public:
  using Simulation::Simulation;

  Timing run() {
    queued_.resize(processes.size());
    ready_age_.resize(processes.size());
    std::iota(ready_age_.begin(), ready_age_.end(), 0);
    next_age_ = processes.size();
    handled_age_.resize(messages.size());
    for (std::size_t endpoint = 0; endpoint < processes.size(); ++endpoint)
      proceed(static_cast<Rank>(endpoint));
    while (!events_.empty()) {
      Event event = events_.top();
      events_.pop();
      const Endpoint& clocks = processes[event.endpoint].clocks;
      Clock free = clocks.cpu;
      if (event.arrival) {
        free = later(free, clocks.receive_free);
      } else if (next_operation(event.endpoint).type == Operation::Type::send) {
        free = later(free, clocks.send_free);
      }
      if (ticks(free) > ticks(event.time)) {
        event.time = free;
        events_.push(event);
      } else if (event.arrival) {
        handled_age_[*event.arrival] = next_age_++;
        handle_arrival(messages[*event.arrival], event.time);
      } else {
        use_cpu(event.endpoint, event.time);
      }
    }
    return finish();
  }

 private:
  struct Event {
    Clock time;
    std::uint64_t age = 0;
    Rank endpoint = 0;
    std::optional<std::uint32_t> arrival;  ///< Otherwise the endpoint's next operation.

    bool operator>(const Event& other) const {
      return std::pair(ticks(time), age) > std::pair(ticks(other.time), other.age);
    }
  };

  /// Passes over operations that take no time, and queues the first that needs the CPU.
  void proceed(Rank endpoint) {
    Process& process = processes[endpoint];
    for (; !queued_[endpoint] && !is_done(endpoint); ++process.next) {
      const Operation& operation = next_operation(endpoint);
      if (operation.type == Operation::Type::receive) {
        messages[next_message(endpoint)].posted = process.clocks.cpu;
        if (messages[next_message(endpoint)].handled) woken_.push_back(operation.peer);
      } else if (operation.type == Operation::Type::finish_sends) {
        if (!finish_sends(process)) break;
      } else if (operation.type == Operation::Type::wait && !take_message(endpoint)) {
        break;
      } else if (needs_cpu(operation)) {
        queued_[endpoint] = true;
        events_.push({process.clocks.cpu, ready_age_[endpoint], endpoint});
        break;
      }
    }
  }

  /// What follows a receive is as old as the message's arrival, even if the rank was busy then.
  bool take_message(Rank endpoint) {
    const std::uint32_t number = next_message(endpoint);
    ready_age_[endpoint] = std::max(ready_age_[endpoint], handled_age_[number]);
    return messages[number].handled.has_value();
  }

  bool needs_cpu(const Operation& operation) {
    if (operation.scratch > 0 && pricer.local(TermKind::first_touch, operation.scratch).us > 0)
      return true;
    if (operation.type == Operation::Type::copy)
      return pricer.local(TermKind::copy, operation.range.count).us > 0;
    if (operation.type != Operation::Type::wait) return true;
    return is_reducing(operation.arrival) &&
           pricer.local(TermKind::reduce, operation.range.count).us > 0;
  }

  bool finish_sends(Process& process) {
    for (; !process.open_sends.empty(); process.open_sends.pop_back()) {
      const Message& message = messages[process.open_sends.back()];
      if (!message.passage.price->ends_at_match) continue;
      if (!message.handled || !message.posted) return false;
      const Clock match = later(*message.handled, *message.posted);
      process.clocks.cpu = later(process.clocks.cpu, match);
      process.clocks.send_free = later(process.clocks.send_free, match);
    }
    return true;
  }

  void use_cpu(Rank endpoint, const Clock& now) {
    Endpoint& clocks = processes[endpoint].clocks;
    clocks.cpu = now;
    if (next_operation(endpoint).type == Operation::Type::send) {
      Message& message = address(endpoint);
      const Price& price = *message.passage.price;
      Tape& tape = pricer.tape();
      message.start = now;
      clocks.cpu = tape.after(now, price.send);
      clocks.send_free = tape.after(now, price.send_gap);
      const Clock first_byte = tape.after(tape.after(now, price.transit), price.receive, -1);
      events_.push({first_byte, next_age_++, message.to, next_message(endpoint)});
    } else {
      work_locally(endpoint, next_operation(endpoint));
    }
    queued_[endpoint] = false;
    ++processes[endpoint].next;
    wake({endpoint});
  }

  void handle_arrival(Message& message, const Clock& now) {
    Endpoint& clocks = processes[message.to].clocks;
    clocks.cpu = pricer.tape().after(now, message.passage.price->receive);
    clocks.receive_free = pricer.tape().after(now, message.passage.price->receive_gap);
    message.handled = now;
    note_transfer(message, clocks.cpu);
    wake({message.from, message.to});
  }

  void wake(std::initializer_list<Rank> endpoints) {
    woken_ = endpoints;
    while (!woken_.empty()) {
      const Rank endpoint = woken_.back();
      woken_.pop_back();
      proceed(endpoint);
    }
  }

  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::uint64_t next_age_ = 0;
  std::vector<std::uint64_t> ready_age_;
  std::vector<std::uint64_t> handled_age_;
  std::vector<bool> queued_;
  std::vector<Rank> woken_;
};

}  // namespace

Timing simulate_with_held_receivers(const Machine& machine, Model model, const Schedule& schedule,
                                    std::vector<Span>* timeline) {
  return HeldReceiverSimulation(machine, model, schedule, timeline).run();
}

}  // namespace collcast
