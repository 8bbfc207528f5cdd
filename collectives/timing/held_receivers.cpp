#include <numeric>
#include <queue>

#include "collectives/timing/script_simulation.hpp"

namespace collcast {
namespace {

/// Sends, arrivals and local work all compete for a rank's CPU, oldest first. Data always travels
/// at once; a rendezvous send only completes later. Nothing is shared between ranks.
class HeldReceiverSimulation : public ScriptSimulation {
 public:
  using ScriptSimulation::ScriptSimulation;

  ScriptSimulation& run() {
    queued_.resize(processes.size());
    ready_age_.resize(processes.size());
    std::iota(ready_age_.begin(), ready_age_.end(), 0);
    next_age_ = processes.size();
    handled_.resize(flights.size());
    for (std::size_t actor = 0; actor < processes.size(); ++actor) wake(static_cast<Rank>(actor));
    while (!events_.empty()) {
      const Event event = events_.top();
      events_.pop();
      const Endpoint& clocks = processes[event.actor].clocks;
      Clock free = clocks.cpu;
      if (event.arrival != Script::none) {
        free = later(free, clocks.receive_free);
      } else if (next_action(event.actor).verb == Verb::send) {
        free = later(free, clocks.send_free);
      }
      if (ticks(free) > event.tick) {
        events_.push({ticks(free), event.age, free, event.actor, event.arrival});
      } else if (event.arrival != Script::none) {
        handle_arrival(event.arrival, event.time);
      } else {
        use_cpu(event.actor, event.time);
      }
    }
    return *this;
  }

 private:
  struct Event {
    double tick = 0;
    std::uint64_t age = 0;
    Clock time;
    Rank actor = 0;
    std::uint32_t arrival = Script::none;  ///< Otherwise the actor's next action.

    bool operator>(const Event& other) const {
      return tick != other.tick ? tick > other.tick : age > other.age;
    }
  };
  struct Handling {
    Clock time;
    std::uint64_t age = 0;  ///< 0 until it is handled.
  };

  /// Passes over an action that takes no time, or queues one that needs the CPU.
  bool pass(Rank actor) {
    const Script::Action action = next_action(actor);
    switch (action.verb) {
      case Verb::receive:
        post(actor, action.index);
        return true;
      case Verb::finish_sends:
        return finish_sends(actor);
      case Verb::wait:
        // What follows a receive is as old as the message's arrival, even if the rank was busy.
        ready_age_[actor] = std::max(ready_age_[actor], handled_[action.index].age);
        return handled_[action.index].age > 0;
      case Verb::follow_send:
      case Verb::follow_receive:
        return follow(actor, action);
      default:
        break;
    }
    queued_[actor] = true;
    const Clock now = processes[actor].clocks.cpu;
    events_.push({ticks(now), ready_age_[actor], now, actor});
    return false;
  }

  bool finish_sends(Rank actor) {
    Process& process = processes[actor];
    for (; process.released < process.next; ++process.released) {
      const auto [verb, number] = script.actions[actor][process.released];
      if (verb != Verb::send || !script.messages[number].passage.price->ends_at_match) continue;
      if (handled_[number].age == 0) return false;
      if (!flights[number].is_posted) {
        watch(actor, number);
        return false;
      }
      const Clock match = later(handled_[number].time, flights[number].posted);
      process.clocks.cpu = later(process.clocks.cpu, match);
      process.clocks.send_free = later(process.clocks.send_free, match);
    }
    return true;
  }

  void use_cpu(Rank actor, const Clock& now) {
    Endpoint& clocks = processes[actor].clocks;
    clocks.cpu = now;
    if (const auto [verb, index] = next_action(actor); verb == Verb::send) {
      const Price& price = *script.messages[index].passage.price;
      Tape& tape = pricer.tape();
      reach(actor, index);
      flights[index].start = now;
      clocks.cpu = tape.after(now, price.send);
      clocks.send_free = tape.after(now, price.send_gap);
      const Clock first_byte = pricer.first_byte(script.messages[index].passage, now);
      events_.push({ticks(first_byte), next_age_++, first_byte, script.messages[index].to, index});
    } else {
      work_locally(actor, script.local_work[index]);
    }
    queued_[actor] = false;
    ++processes[actor].next;
    wake(actor);
  }

  void handle_arrival(std::uint32_t number, const Clock& now) {
    const Script::Message& message = script.messages[number];
    Endpoint& clocks = processes[message.to].clocks;
    pricer.hold(clocks, message.passage, now);
    handled_[number] = {now, next_age_++};
    note_transfer(number, clocks.cpu);
    woken.push_back(message.from);
    wake(message.to);
  }

  void wake(Rank first) {
    for (woken.push_back(first); !woken.empty();) {
      const Rank actor = woken.back();
      woken.pop_back();
      while (!queued_[actor] && !is_done(actor) && pass(actor)) ++processes[actor].next;
    }
  }

  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::uint64_t next_age_ = 0;
  std::vector<std::uint64_t> ready_age_;
  std::vector<Handling> handled_;
  std::vector<bool> queued_;
};

}  // namespace

Timing simulate_with_held_receivers(const Physics& physics, Model model, const Schedule& schedule,
                                    std::vector<Span>* timeline) {
  return HeldReceiverSimulation(physics, model, schedule, timeline).run().finish();
}

std::vector<Clock> play_with_held_receivers(Pricer& pricer, Script script, Rank actors) {
  return HeldReceiverSimulation(pricer, std::move(script)).run().finishes(actors);
}

}  // namespace collcast
