#include "collectives/timing/classes/held_classes.hpp"

#include <queue>

#include "collectives/timing/classes/class_programs.hpp"

namespace collcast {
namespace {

/// The rules of held_receivers.cpp, applied to whole classes. Events of one moment and one age are
/// tied, where that simulator takes them in the order of the ranks.
class HeldClassSimulation {
 public:
  HeldClassSimulation(Pricer& pricer, const ClassPrograms& programs, bool reverses_ties)
      : pricer_(pricer),
        programs_(programs),
        ranks_(programs.ranks),
        reverses_ties_(reverses_ties) {
    for (Class each = 0; each < programs_.actions.size(); ++each) {
      states_.push_back({.clocks = pricer.entering(), .program = each});
      plan_next(each);
    }
  }

  /// False if it would take more than `most_events`.
  bool run(double most_events) {
    double events = 0;
    while (!queue_.empty() && events <= most_events) {
      const Turn turn = queue_.top().turn;
      ++age_;
      while (!queue_.empty() && queue_.top().turn == turn) {
        const Event event = queue_.top();
        queue_.pop();
        if (event.version != states_[event.of].version) continue;
        ++events;
        perform(event);
      }
      deliver();
    }
    return queue_.empty();
  }

  /// Whether some class had to choose between tied events.
  [[nodiscard]] bool has_ties() const { return has_ties_; }

  [[nodiscard]] Timing finish() const {
    std::vector<Clock> finishes;
    std::vector<double> weights;
    Clock slowest;
    for (Class each = 0; each < states_.size(); ++each) {
      finishes.push_back(states_[each].clocks.cpu);
      weights.push_back(static_cast<double>(ranks_.members(each).size()) /
                        pricer_.schedule().endpoints());
      slowest = later(slowest, finishes.back());
    }
    const std::array mean = {pricer_.tape().blend(finishes, weights)};
    return pricer_.tape().summarise(slowest, mean);
  }

 private:
  using Class = Partition::Class;
  using Action = ClassPrograms::Action;
  /// The tick at which an event can happen, and its age, which breaks ties.
  using Turn = std::pair<double, std::uint64_t>;

  struct Letter {
    std::uint32_t step = 0;
    Passage passage;
    Clock first_byte;
    std::uint64_t age = 0;  ///< Of its sending and then, once it is handled, of that.
    bool is_handled = false;
  };
  struct State {
    Endpoint clocks;
    Class program = 0;
    std::uint32_t next = 0;
    std::uint32_t version = 0;  ///< Only the event that was planned last still holds.
    std::uint64_t ready_age = 0;
    std::vector<Letter> inbox;  ///< Until they are awaited.
  };
  struct Event {
    Turn turn;
    Clock time;
    Class of = 0;
    std::uint32_t version = 0;
    std::optional<std::uint32_t> letter;  ///< Otherwise the next action.

    bool operator>(const Event& other) const { return turn > other.turn; }
  };
  struct Mailing {
    Letter letter;
    std::vector<Rank> receivers;
  };

  /// Passes the waits that are over, and queues the earliest thing that the class can then do.
  void plan_next(Class which) {
    State& state = states_[which];
    const std::vector<Action>& actions = programs_.actions[state.program];
    for (; state.next < actions.size() && actions[state.next].verb == Action::Verb::wait;
         ++state.next) {
      const auto letter = std::ranges::find(state.inbox, actions[state.next].step, &Letter::step);
      if (letter == state.inbox.end() || !letter->is_handled) break;
      state.ready_age = std::max(state.ready_age, letter->age);
      state.inbox.erase(letter);
    }
    ++state.version;
    std::optional<Event> first;
    const auto offer = [&](const Clock& time, std::uint64_t age,
                           std::optional<std::uint32_t> letter) {
      const Turn turn(ticks(time), age);
      const bool is_tied = first && turn == first->turn;
      has_ties_ = has_ties_ || is_tied;
      if (!first || turn < first->turn || (is_tied && reverses_ties_))
        first = {turn, time, which, state.version, letter};
    };
    const Endpoint& clocks = state.clocks;
    if (state.next < actions.size() && actions[state.next].verb != Action::Verb::wait) {
      const bool sends = actions[state.next].verb == Action::Verb::send;
      offer(sends ? later(clocks.cpu, clocks.send_free) : clocks.cpu, state.ready_age, {});
    }
    for (std::uint32_t index = 0; index < state.inbox.size(); ++index) {
      if (const Letter& letter = state.inbox[index]; !letter.is_handled)
        offer(later(letter.first_byte, later(clocks.cpu, clocks.receive_free)), letter.age, index);
    }
    if (first) queue_.push(*first);
  }

  void perform(const Event& event) {
    State& state = states_[event.of];
    Endpoint& clocks = state.clocks;
    if (event.letter) {
      Letter& letter = state.inbox[*event.letter];
      pricer_.hold(clocks, letter.passage, event.time);
      letter.is_handled = true;
      letter.age = age_;
    } else if (const Action& action = programs_.actions[state.program][state.next++];
               action.verb == Action::Verb::send) {
      pricer_.depart(clocks, action.passage, {});
      post(event, action);
    } else {
      pricer_.touch(0, clocks.cpu, action.scratch, action.count);
      clocks.cpu = pricer_.tape().after(clocks.cpu, action.work);
    }
    plan_next(event.of);
  }

  /// Like messages of one turn go out together, so that they split no class needlessly.
  void post(const Event& event, const Action& send) {
    auto mailing = std::ranges::find_if(outbox_, [&](const Mailing& each) {
      return each.letter.step == send.step && each.letter.passage.price == send.passage.price &&
             each.letter.passage.hops == send.passage.hops;
    });
    if (mailing == outbox_.end()) {
      const Letter letter{send.step, send.passage, pricer_.first_byte(send.passage, event.time),
                          age_};
      mailing = outbox_.insert(mailing, Mailing{letter});
    }
    for (const Rank sender : ranks_.members(event.of))
      mailing->receivers.push_back(programs_.receivers[send.step][sender]);
  }

  void deliver() {
    std::ranges::stable_sort(outbox_, {}, [](const Mailing& each) { return each.letter.step; });
    for (const Mailing& mailing : outbox_) {
      ranks_.set_apart(mailing.receivers, [&](Class own, Class former) {
        if (own != former) states_.push_back(states_[former]);
        states_[own].inbox.push_back(mailing.letter);
        plan_next(own);
      });
    }
    outbox_.clear();
  }

  Pricer& pricer_;
  const ClassPrograms& programs_;
  Partition ranks_;
  bool reverses_ties_;
  bool has_ties_ = false;
  std::vector<State> states_;  ///< By class.
  std::priority_queue<Event, std::vector<Event>, std::greater<>> queue_;
  std::vector<Mailing> outbox_;
  std::uint64_t age_ = 0;
};

}  // namespace

std::optional<Timing> simulate_held_classes(const Machine& machine, Model model,
                                            const Schedule& schedule, const Effort& effort) {
  // As many as the miniature that would otherwise be simulated has: three to a message.
  constexpr double events_per_effort = 48;
  constexpr double bound = 0.01;
  Pricer pricer(machine, model, schedule,
                effort.sensitivities ? Tape::Mode::shared : Tape::Mode::off);
  const std::optional<ClassPrograms> programs = write_class_programs(pricer, effort.swept);
  if (!programs) return std::nullopt;
  bool has_ties = false;
  const auto simulate_with = [&](bool reversed_ties) -> std::optional<Timing> {
    HeldClassSimulation simulation(pricer, *programs, reversed_ties);
    if (!simulation.run(events_per_effort * effort.simulated)) return std::nullopt;
    has_ties = simulation.has_ties();
    return simulation.finish();
  };
  std::optional<Timing> timing = simulate_with(false);
  if (!timing) return std::nullopt;
  // Only the ranks' numbers would settle a tie, so the answer must hold either way.
  if (has_ties) {
    const Timing other = simulate_with(true).value_or(Timing{});
    for (const Statistic statistic : {Statistic::max, Statistic::mean}) {
      if (std::abs(other.time_us(statistic) / timing->time_us(statistic) - 1) > bound / 2)
        return std::nullopt;
    }
  }
  timing->method = Method::fast;
  timing->error_bound = bound;
  return timing;
}

}  // namespace collcast
