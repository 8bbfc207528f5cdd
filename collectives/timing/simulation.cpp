#include "collectives/timing/simulation.hpp"

namespace collcast {

Simulation::Simulation(const Machine& machine, Model model, const Schedule& schedule,
                       std::vector<Span>* timeline)
    : pricer(machine, model, schedule,
             timeline == nullptr ? Tape::Mode::shared : Tape::Mode::separate),
      matched(match_messages(all_programs(schedule))),
      messages(matched.messages),
      processes(matched.programs.size(), Process{.clocks = pricer.entering()}),
      schedule_(schedule),
      timeline_(timeline) {}

Simulation::Message& Simulation::address(Rank endpoint) {
  const Operation& send = next_operation(endpoint);
  Message& message = messages[next_message(endpoint)];
  message.from = endpoint;
  message.to = send.peer;
  message.bytes = send.range.count * width_of(schedule_.problem.datatype);
  message.passage =
      pricer.passage(endpoint, send.peer, send.range.count, send.duplex, Arrival::keep);
  processes[endpoint].open_sends.push_back(next_message(endpoint));
  return message;
}

void Simulation::work_locally(Rank endpoint, const Operation& operation) {
  if (endpoint >= schedule_.problem.ranks()) return;
  Clock& cpu = processes[endpoint].clocks.cpu;
  Span span{.activity = Span::Activity::reduce,
            .rank = endpoint,
            .bytes = operation.range.count * width_of(schedule_.problem.datatype),
            .begin_us = cpu.us};
  if (operation.type == Operation::Type::compute) {
    span.activity = Span::Activity::compute;
    cpu = pricer.tape().after(cpu, pricer.local(TermKind::compute, 0), operation.duration_us);
  } else if (operation.type == Operation::Type::copy) {
    span.activity = Span::Activity::copy;
    cpu = pricer.tape().after(cpu, pricer.local(TermKind::copy, operation.range.count));
  } else {
    cpu = pricer.tape().after(cpu, pricer.local(TermKind::reduce, operation.range.count));
  }
  span.end_us = cpu.us;
  if (timeline_ == nullptr || span.end_us == span.begin_us) return;
  timeline_->push_back(span);
  span_ends_.push_back(cpu.entry);
}

void Simulation::note_transfer(const Message& message, const Clock& arrival) {
  if (timeline_ == nullptr) return;
  timeline_->push_back({Span::Activity::transfer, message.from, message.to, message.bytes,
                        message.start.us, arrival.us});
  span_ends_.push_back(std::uint32_t{arrival.entry});
}

Timing Simulation::finish() {
  std::vector<Clock> finishes;
  Clock slowest;
  for (Rank rank = 0; rank < schedule_.problem.ranks(); ++rank) {
    if (!is_done(rank))
      throw Error(schedule_.algorithm + " deadlocks at rank " + std::to_string(rank));
    finishes.push_back(processes[rank].clocks.cpu);
    slowest = later(slowest, finishes.back());
  }
  if (timeline_ != nullptr) {
    const std::vector<bool> on_path = pricer.tape().path_to(slowest);
    const std::size_t first = timeline_->size() - span_ends_.size();
    for (std::size_t span = 0; span < span_ends_.size(); ++span) {
      (*timeline_)[first + span].critical = on_path[span_ends_[span]];
    }
  }
  return pricer.tape().summarise(slowest, finishes);
}

}  // namespace collcast
