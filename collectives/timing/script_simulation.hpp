#pragma once

#include <optional>
#include <vector>

#include "collectives/schedule/programs.hpp"
#include "collectives/timing/pricer.hpp"

namespace collcast {

/// A schedule, or a miniature of one, with its messages matched, priced and routed.
struct Script {
  static constexpr std::uint32_t none = ~0U;

  enum class Verb : std::uint8_t {
    receive,  ///< These three index `messages`.
    send,
    wait,
    finish_sends,
    work,            ///< Indexes `local_work`.
    follow_send,     ///< Index `lags`. Idle until a message is ready to leave,
    follow_receive,  ///< or until its receive is posted.
  };
  struct Action {
    Verb verb;
    std::uint32_t index;
  };
  struct LocalWork {
    Span::Activity activity;
    Cost cost;
    double times;
    Elements count;
    Elements scratch;
  };
  struct Share {
    std::uint32_t server;
    Resource resource;
    float share;
  };
  struct Message {
    Passage passage;
    Rank from = nobody;  ///< Actors.
    Rank to = nobody;
    std::uint32_t shares_begin = 0;
    std::uint32_t shares_end = 0;
    std::uint32_t as_crowded_as = none;  ///< A message whose delays in a NIC it suffers too.
    Elements count = 0;
  };
  /// So long after a moment of `message`. The time is put down to the costs that lay between the
  /// sending of `earlier` and of `later`.
  struct Lag {
    std::uint32_t message;
    double us = 0;
    double expected_us = 0;  ///< Between those two. If given, `us` is scaled as that time is.
    std::uint32_t earlier = none;
    std::uint32_t later = none;
  };

  /// For each actor: the endpoints, then any that stand in for those left out.
  std::vector<std::vector<Action>> actions;
  std::vector<Message> messages;
  std::vector<Share> shares;
  std::vector<LocalWork> local_work;
  std::vector<Lag> lags;
};

/// What the two event-by-event simulators have in common: a script, clocks and the timeline.
class ScriptSimulation {
 public:
  ScriptSimulation(const Physics& physics, Model model, const Schedule& schedule,
                   std::vector<Span>* timeline);
  ScriptSimulation(Pricer& prices, Script miniature);

  /// Once it has run: when each of the first `actors` finished. Throws if one is stuck.
  [[nodiscard]] std::vector<Clock> finishes(Rank actors) const;
  /// Once a whole schedule has run.
  Timing finish();

 private:
  std::optional<Pricer> own_pricer_;

 protected:
  using Verb = Script::Verb;

  struct Flight {
    Clock ready;  ///< When its sender came to it.
    Clock start;
    Clock posted;
    bool is_ready = false;
    bool is_started = false;
    bool is_posted = false;
    int resources_left = 0;
    Rank first_watcher = nobody;
  };

  struct Process {
    Endpoint clocks;
    std::uint32_t next = 0;
    std::uint32_t released = 0;  ///< The sends before this action are finished.
    Rank next_watcher = nobody;
    bool is_watching = false;
  };

  [[nodiscard]] bool is_done(Rank actor) const {
    return processes[actor].next == script.actions[actor].size();
  }
  [[nodiscard]] Script::Action next_action(Rank actor) const {
    return script.actions[actor][processes[actor].next];
  }

  void post(Rank actor, std::uint32_t message);
  /// Notes that the sender has come to a message.
  void reach(Rank actor, std::uint32_t message);
  /// False if the moment to follow is not yet known.
  bool follow(Rank actor, const Script::Action& action);
  /// Has `actor` woken by the next `wake_watchers` of `message`.
  void watch(Rank actor, std::uint32_t message);
  void wake_watchers(std::uint32_t message);
  void work_locally(Rank actor, const Script::LocalWork& task);
  void note_transfer(std::uint32_t message, const Clock& arrival);

  Pricer& pricer;
  Script script;
  std::vector<Flight> flights;
  std::vector<Process> processes;
  std::vector<Rank> woken;  ///< Actors that may be able to go on.

 private:
  std::vector<Span>* timeline_ = nullptr;
  std::vector<std::uint32_t> span_ends_;
};

/// When each of a script's first `actors` finishes, under the rules of the pricer's machine.
std::vector<Clock> play(Pricer& pricer, Script script, Rank actors);
std::vector<Clock> play_with_held_receivers(Pricer& pricer, Script script, Rank actors);

/// LogGOPSim's rules, in which a message takes its receiver's CPU as soon as that is free.
Timing simulate_with_held_receivers(const Physics& physics, Model model, const Schedule& schedule,
                                    std::vector<Span>* timeline);

}  // namespace collcast
