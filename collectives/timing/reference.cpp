#include "collectives/timing/shared_resources.hpp"
#include "collectives/timing/simulation.hpp"

namespace collcast {
namespace {

/// An endpoint's own clocks depend only on its program, so each runs until it has to wait. Only the
/// shared resources need events in the order of time.
class ReferenceSimulation : public Simulation {
 public:
  using Simulation::Simulation;

  Timing run() {
    for (std::size_t endpoint = processes.size(); endpoint-- > 0;)
      ready_.push_back(static_cast<Rank>(endpoint));
    run_ready();
    while (const auto completion = resources_.next()) {
      Message& message = messages[completion->message];
      message.passage.suffer(completion->resource, completion->spent_us);
      if (--message.resources_left > 0) continue;
      ready_ = {message.from, message.to};
      run_ready();
    }
    return finish();
  }

 private:
  void run_ready() {
    while (!ready_.empty()) {
      const Rank endpoint = ready_.back();
      ready_.pop_back();
      while (!is_done(endpoint) && perform(endpoint)) ++processes[endpoint].next;
    }
  }

  /// False if the operation has to wait.
  bool perform(Rank endpoint) {
    const Operation& operation = next_operation(endpoint);
    switch (operation.type) {
      case Operation::Type::receive:
        messages[next_message(endpoint)].posted = processes[endpoint].clocks.cpu;
        ready_.push_back(operation.peer);
        return true;
      case Operation::Type::send:
        return send(endpoint);
      case Operation::Type::finish_sends:
        return finish_sends(processes[endpoint]);
      case Operation::Type::wait:
        return wait(endpoint, operation);
      default:
        work_locally(endpoint, operation);
        return true;
    }
  }

  bool send(Rank endpoint) {
    const std::uint32_t number = next_message(endpoint);
    Message& message = messages[number].from == nobody ? address(endpoint) : messages[number];
    const Price& price = *message.passage.price;
    if (price.rendezvous && !message.posted) return false;
    const Clock posted = price.rendezvous ? message.posted.value_or(Clock{}) : Clock{};
    message.start = pricer.depart(processes[endpoint].clocks, message.passage, posted);
    message.started = true;
    if (pricer.topology().has_sharing())
      pricer.topology().route(endpoint, message.to, false, uses_);
    for (const Use& use : uses_) {
      const double work_us = use.share * price.work[static_cast<std::size_t>(use.resource)].us;
      resources_.submit(number, use, work_us, message.start.us);
    }
    message.resources_left = static_cast<int>(uses_.size());
    ready_.push_back(message.to);
    return true;
  }

  bool finish_sends(Process& process) {
    for (; !process.open_sends.empty(); process.open_sends.pop_back()) {
      const Message& message = messages[process.open_sends.back()];
      if (message.passage.price->rendezvous && message.resources_left > 0) return false;
      process.clocks.cpu =
          later(process.clocks.cpu, pricer.released(message.passage, message.start));
    }
    return true;
  }

  bool wait(Rank endpoint, const Operation& operation) {
    const Message& message = messages[next_message(endpoint)];
    if (!message.started || message.resources_left > 0) return false;
    note_transfer(message,
                  pricer.arrive(processes[endpoint].clocks, message.passage, message.start));
    if (is_reducing(operation.arrival)) work_locally(endpoint, operation);
    return true;
  }

  SharedResources resources_;
  std::vector<Rank> ready_;
  std::vector<Use> uses_;
};

}  // namespace

Timing simulate(const Machine& machine, Model model, const Schedule& schedule,
                std::vector<Span>* timeline) {
  if (machine.holds_receivers(model)) {
    return simulate_with_held_receivers(machine, model, schedule, timeline);
  }
  return ReferenceSimulation(machine, model, schedule, timeline).run();
}

}  // namespace collcast
