#include "collectives/timing/script_simulation.hpp"

#include <utility>

#include "collectives/timing/miniature/script_writer.hpp"

namespace collcast {

ScriptSimulation::ScriptSimulation(const Physics& physics, Model model, const Schedule& schedule,
                                   std::vector<Span>* timeline)
    : own_pricer_(std::in_place, physics, model, schedule,
                  timeline == nullptr ? Tape::Mode::shared : Tape::Mode::separate),
      pricer(*own_pricer_),
      script(whole_script(pricer)),
      flights(script.messages.size()),
      processes(script.actions.size(), Process{.clocks = pricer.entering()}),
      timeline_(timeline) {}

ScriptSimulation::ScriptSimulation(Pricer& prices, Script miniature)
    : pricer(prices),
      script(std::move(miniature)),
      flights(script.messages.size()),
      processes(script.actions.size(), Process{.clocks = pricer.entering()}) {}

void ScriptSimulation::post(Rank actor, std::uint32_t message) {
  flights[message].posted = processes[actor].clocks.cpu;
  flights[message].is_posted = true;
  wake_watchers(message);
}

void ScriptSimulation::reach(Rank actor, std::uint32_t message) {
  Flight& flight = flights[message];
  if (std::exchange(flight.is_ready, true)) return;
  flight.ready = later(processes[actor].clocks.cpu, processes[actor].clocks.send_free);
  wake_watchers(message);
}

bool ScriptSimulation::follow(Rank actor, const Script::Action& action) {
  const Script::Lag& lag = script.lags[action.index];
  const Flight& model = flights[lag.message];
  const bool sends = action.verb == Verb::follow_send;
  if (!(sends ? model.is_ready : model.is_posted)) {
    watch(actor, lag.message);
    return false;
  }
  Clock moment = sends ? model.ready : model.posted;
  if (lag.us > 0) {
    Tape& tape = pricer.tape();
    const Flight& from = flights[lag.earlier];
    const Flight& to = flights[lag.later];
    const Cost& transit = script.messages[lag.message].passage.price->transit;
    if (from.is_ready && to.ready.us > from.ready.us) {
      moment = tape.extend(
          moment, from.ready, to.ready,
          lag.us / (lag.expected_us > 0 ? lag.expected_us : to.ready.us - from.ready.us));
    } else if (transit.us > 0) {
      moment = tape.after(moment, transit, lag.us / transit.us);
    }
  }
  processes[actor].clocks.cpu = later(processes[actor].clocks.cpu, moment);
  return true;
}

void ScriptSimulation::watch(Rank actor, std::uint32_t message) {
  Process& process = processes[actor];
  if (std::exchange(process.is_watching, true)) return;
  process.next_watcher = std::exchange(flights[message].first_watcher, actor);
}

void ScriptSimulation::wake_watchers(std::uint32_t message) {
  for (Rank actor = std::exchange(flights[message].first_watcher, nobody); actor != nobody;
       actor = processes[actor].next_watcher) {
    processes[actor].is_watching = false;
    woken.push_back(actor);
  }
}

void ScriptSimulation::work_locally(Rank actor, const Script::LocalWork& task) {
  Clock& cpu = processes[actor].clocks.cpu;
  const double begin_us = cpu.us;
  pricer.touch(0, cpu, task.scratch, task.count);
  cpu = pricer.tape().after(cpu, task.cost, task.times);
  if (timeline_ == nullptr || cpu.us == begin_us) return;
  timeline_->push_back({task.activity, actor, nobody,
                        task.count * width_of(pricer.schedule().problem.datatype), begin_us,
                        cpu.us});
  span_ends_.push_back(std::uint32_t{cpu.entry});
}

void ScriptSimulation::note_transfer(std::uint32_t message, const Clock& arrival) {
  if (timeline_ == nullptr) return;
  const Script::Message& sent = script.messages[message];
  timeline_->push_back({Span::Activity::transfer, sent.from, sent.to,
                        sent.count * width_of(pricer.schedule().problem.datatype),
                        flights[message].start.us, arrival.us});
  span_ends_.push_back(std::uint32_t{arrival.entry});
}

std::vector<Clock> ScriptSimulation::finishes(Rank actors) const {
  std::vector<Clock> clocks;
  clocks.reserve(static_cast<std::size_t>(actors));
  for (Rank actor = 0; actor < actors; ++actor) {
    if (!is_done(actor))
      throw Error(pricer.schedule().algorithm + " deadlocks at rank " + std::to_string(actor));
    clocks.push_back(processes[actor].clocks.cpu);
  }
  return clocks;
}

Timing ScriptSimulation::finish() {
  std::vector<Clock> clocks = finishes(pricer.schedule().problem.ranks());
  Clock slowest;
  for (const Clock& clock : clocks) slowest = later(slowest, clock);
  if (timeline_ != nullptr) {
    const std::vector<bool> on_path = pricer.tape().path_to(slowest);
    const std::size_t first = timeline_->size() - span_ends_.size();
    for (std::size_t span = 0; span < span_ends_.size(); ++span) {
      (*timeline_)[first + span].critical = on_path[span_ends_[span]];
    }
  }
  if (pricer.schedule().channels) clocks = {slowest};
  return pricer.tape().summarise(slowest, clocks);
}

}  // namespace collcast
