#include <doctest/doctest.h>

#include <utility>

#include "collectives/timing/simulation.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

/// The least that a program can build on `Simulation`: eager messages, and nothing shared.
class EagerSimulation : public Simulation {
 public:
  using Simulation::Simulation;

  Timing run() {
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (Rank rank = 0; rank < std::ssize(processes); ++rank) {
        for (; !is_done(rank) && perform(rank); ++processes[rank].next) has_moved = true;
      }
    }
    return finish();
  }

 private:
  bool perform(Rank rank) {
    const Operation& operation = next_operation(rank);
    Endpoint& clocks = processes[rank].clocks;
    if (operation.type == Operation::Type::send) {
      Message& message = address(rank);
      message.start = pricer.depart(clocks, message.passage, {});
      message.started = true;
    } else if (operation.type == Operation::Type::wait) {
      const Message& message = messages[next_message(rank)];
      if (!message.started) return false;
      note_transfer(message, pricer.arrive(clocks, message.passage, message.start));
      if (is_reducing(operation.arrival)) work_locally(rank, operation);
    }
    return true;
  }
};

TEST_CASE("a program's own simulator gets the closed form of a binomial Reduce") {
  const Machine machine = hockney_machine(2, 1e-3, 5e-4);
  const Schedule schedule = build_schedule(problem_of(Collective::reduce, 16, 1000), "binomial");
  std::vector<Span> timeline;
  const Timing timing = EagerSimulation(machine, Model::alpha_beta, schedule, &timeline).run();
  CHECK(timing.slowest_us == doctest::Approx(4 * (2 + 1 + 0.5)));
  CHECK(std::ranges::count(timeline, Span::Activity::transfer, &Span::activity) == 15);
}

}  // namespace
}  // namespace collcast::testing
