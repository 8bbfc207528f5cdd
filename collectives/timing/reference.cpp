#include "collectives/timing/script_simulation.hpp"
#include "collectives/timing/shared_resources.hpp"

namespace collcast {
namespace {

/// An endpoint's own clocks depend only on its program, so each runs until it has to wait. Only the
/// shared resources need events in the order of time.
class ReferenceSimulation : public ScriptSimulation {
 public:
  using ScriptSimulation::ScriptSimulation;

  ScriptSimulation& run() {
    for (std::size_t actor = processes.size(); actor-- > 0;)
      woken.push_back(static_cast<Rank>(actor));
    run_woken();
    while (const auto completion = resources_.next()) {
      Script::Message& message = script.messages[completion->message];
      message.passage.suffer(completion->resource, completion->spent_us);
      if (--flights[completion->message].resources_left > 0) continue;
      wake_watchers(completion->message);
      run_woken();
    }
    return *this;
  }

 private:
  void run_woken() {
    while (!woken.empty()) {
      const Rank actor = woken.back();
      woken.pop_back();
      while (!is_done(actor) && perform(actor)) ++processes[actor].next;
    }
  }

  /// False if the action has to wait.
  bool perform(Rank actor) {
    const Script::Action action = next_action(actor);
    switch (action.verb) {
      case Verb::receive:
        post(actor, action.index);
        return true;
      case Verb::send:
        return send(actor, action.index);
      case Verb::finish_sends:
        return finish_sends(actor);
      case Verb::wait:
        return wait(actor, action.index);
      case Verb::work:
        work_locally(actor, script.local_work[action.index]);
        return true;
      default:
        return follow(actor, action);
    }
  }

  bool send(Rank actor, std::uint32_t number) {
    const Script::Message& message = script.messages[number];
    const Price& price = *message.passage.price;
    Flight& flight = flights[number];
    reach(actor, number);
    if (price.rendezvous && !flight.is_posted) {
      watch(actor, number);
      return false;
    }
    flight.start = pricer.depart(processes[actor].clocks, message.passage, flight.posted);
    flight.is_started = true;
    for (std::uint32_t index = message.shares_begin; index < message.shares_end; ++index) {
      const auto [server, resource, share] = script.shares[index];
      const double work_us = share * price.work[static_cast<std::size_t>(resource)].us;
      if (work_us == 0) continue;
      resources_.submit(number, {resource, server}, work_us, flight.start.us);
      ++flight.resources_left;
    }
    if (flight.resources_left == 0) wake_watchers(number);
    return true;
  }

  bool has_passed(Rank actor, std::uint32_t number) {
    if (flights[number].is_started && flights[number].resources_left == 0) return true;
    watch(actor, number);
    return false;
  }

  bool finish_sends(Rank actor) {
    Process& process = processes[actor];
    for (; process.released < process.next; ++process.released) {
      const auto [verb, number] = script.actions[actor][process.released];
      if (verb != Verb::send || !script.messages[number].passage.price->rendezvous) continue;
      if (!has_passed(actor, number)) return false;
      process.clocks.cpu =
          later(process.clocks.cpu,
                pricer.released(script.messages[number].passage, flights[number].start));
    }
    return true;
  }

  bool wait(Rank actor, std::uint32_t number) {
    if (!has_passed(actor, number)) return false;
    Passage passage = script.messages[number].passage;
    if (const std::uint32_t other = script.messages[number].as_crowded_as; other != Script::none) {
      if (!has_passed(actor, other)) return false;
      const Passage& model = script.messages[other].passage;
      const Cost& work = passage.price->work[static_cast<std::size_t>(Resource::node_link)];
      if (model.bottleneck == Resource::node_link)
        passage.suffer(model.bottleneck, model.crowd * work.us);
    }
    note_transfer(number, pricer.arrive(processes[actor].clocks, passage, flights[number].start));
    return true;
  }

  SharedResources resources_;
};

}  // namespace

Timing simulate(const Physics& physics, Model model, const Schedule& schedule,
                std::vector<Span>* timeline) {
  if (physics.holds_receivers(model)) {
    return simulate_with_held_receivers(physics, model, schedule, timeline);
  }
  return ReferenceSimulation(physics, model, schedule, timeline).run().finish();
}

std::vector<Clock> play(Pricer& pricer, Script script, Rank actors) {
  if (pricer.holds_receivers()) return play_with_held_receivers(pricer, std::move(script), actors);
  return ReferenceSimulation(pricer, std::move(script)).run().finishes(actors);
}

}  // namespace collcast
