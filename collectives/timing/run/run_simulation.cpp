#include "collectives/timing/run/run_simulation.hpp"

#include "collectives/timing/run/actor.hpp"
#include "collectives/timing/shared_resources.hpp"

namespace collcast {
namespace {

using Verb = Instruction::Verb;
using Part = CriticalPath::Part;

/// A sender runs ahead of its port until the library's or the kernel's buffers are full.
constexpr Bytes buffered_bytes = 4 * mebibyte;

bool is_bookkeeping(Verb verb) {
  return verb == Verb::wait || verb == Verb::poll || verb == Verb::launch;
}

/// Events go in the order of time, since a rank's collectives and messages compete for its CPU and
/// ports. Times themselves come from the `Pricer`, and not from the calendar.
class RunSimulation {
 public:
  RunSimulation(const Physics& physics, Model model, const Layout& layout, RunSource& source)
      : job_{Problem{{.layout = layout, .datatype = Datatype::int8}}},
        pricer_(physics, model, job_, Tape::Mode::off),
        source_(source),
        ranks_(layout.ranks),
        holds_receivers_(pricer_.holds_receivers()),
        backlog_us_(
            message_cost(physics, model, physics.level_or_nearest(inter_node), buffered_bytes)
                .send_gap_us),
        actors_(static_cast<std::size_t>(ranks_)) {
    result_.delay_us.resize(actors_.size());
  }

  RunTiming run() {
    for (Rank rank = ranks_; rank-- > 0;) {
      actors_[rank].program.instructions = &actors_[rank].call.instructions;
      wake(rank, 0);
    }
    do {
      while (const auto event = calendar_.next()) handle(*event);
    } while (buffer_stuck_sends());
    require_all_matched();
    for (Rank rank = 0; rank < ranks_; ++rank) {
      if (actors_[rank].cpu_us() >= result_.path.end_us) result_.path = actors_[rank].path;
    }
    return std::move(result_);
  }

 private:
  // An alarm's number is that of an actor or of a flight, with its kind in the lowest bits.
  enum Alarm : std::uint8_t { actor_may_go_on, flight_starts, first_byte_comes, alarm_kinds = 4 };

  void set_alarm(Alarm kind, std::uint32_t subject, double time_us) {
    calendar_.set_alarm(subject * alarm_kinds + kind, time_us);
  }

  void wake(Rank number, double time_us) {
    Actor& actor = actors_[number];
    time_us = std::max(time_us, calendar_.now_us());
    if (time_us >= actor.alarm_us) return;
    actor.alarm_us = time_us;
    set_alarm(actor_may_go_on, static_cast<std::uint32_t>(number), time_us);
  }

  void handle(const SharedResources::Completion& event) {
    if (!event.is_alarm) {
      Flight& flight = mailbox_[event.message];
      const double spared_us = event.resource == Resource::network_link ? flight.burst_us : 0;
      flight.passage.suffer(event.resource, calendar_.now_us() - flight.start_us - spared_us);
      if (--flight.resources_left == 0) leave_resources(event.message);
      return;
    }
    const std::uint32_t subject = event.message / alarm_kinds;
    if (event.message % alarm_kinds == flight_starts) return enter_network(subject);
    if (event.message % alarm_kinds == first_byte_comes) {
      actors_[mailbox_[subject].to].arrivals.push_back(subject);
      return wake(mailbox_[subject].to, 0);
    }
    if (actors_[subject].alarm_us != calendar_.now_us()) return;
    actors_[subject].alarm_us = Flight::unknown_us;
    while (step(static_cast<Rank>(subject))) {
    }
  }

  /// Does the actor's next thing. False if it must wait; it is then woken when it may go on.
  bool step(Rank number) {
    Actor& actor = actors_[number];
    const double now_us = calendar_.now_us();
    if (actor.cpu_us() > now_us) return wake(number, actor.cpu_us()), false;
    Strand& program = actor.program;
    while (!actor.is_finished && program.is_at_end()) {
      actor.call.instructions.clear();
      actor.call.launches.clear();
      program.next = 0;
      actor.is_finished = !source_.next(number, actor.cpu_us(), actor.call);
    }
    const Verb verb = actor.is_finished ? Verb::wait : program.instruction().verb;
    // MPI_Finalize makes progress too. Under the receiver rule everything does.
    actor.is_in_library = verb == Verb::wait || verb == Verb::poll || holds_receivers_;
    Strand* first = nullptr;
    double first_us = Flight::unknown_us;
    const auto consider = [&](Strand& strand) {
      const double ready_us = ready_time_us(actor, strand);
      const bool are_both_queued = holds_receivers_ && std::max(ready_us, first_us) <= now_us;
      if (are_both_queued ? claim_us(strand) >= claim_us(*first) : ready_us >= first_us) return;
      first = &strand;
      first_us = ready_us;
    };
    if (actor.is_in_library) {
      for (const std::uint32_t flight : std::exchange(actor.handshakes, {})) shake_hands(flight);
      for (Strand& strand : actor.collectives) consider(strand);
    }
    if (!actor.is_finished) consider(program);
    if (!actor.arrivals.empty() &&
        !(first_us <= now_us && claim_us(*first) < mailbox_[actor.arrivals.front()].start_us) &&
        take_arrival(number))
      return true;
    if (first_us > now_us) return wake(number, first_us), false;
    if (!is_bookkeeping(first->instruction().verb)) first->queued_us = now_us;
    perform(number, *first);
    ++first->next;
    if (first != &program && first->is_at_end()) {
      *first->is_finished = true;
      actor.collectives.remove_if([&](const Strand& strand) { return &strand == first; });
    }
    return true;
  }

  /// Under the receiver rule the CPU serves the oldest claim. A message claims it when it is sent.
  static double claim_us(const Strand& strand) {
    return is_bookkeeping(strand.instruction().verb) ? -1 : strand.queued_us;
  }

  /// When a strand can do its next instruction, if that is known yet.
  double ready_time_us(const Actor& actor, Strand& strand) {
    const Instruction& instruction = strand.instruction();
    if (instruction.verb == Verb::send && holds_receivers_)
      return std::max(actor.cpu_us(), double{actor.ports.send_free.us});
    if (instruction.verb != Verb::wait) return actor.cpu_us();
    const Strand::Request& request = strand.request(instruction.handle);
    if (request.is_finished) return *request.is_finished ? actor.cpu_us() : Flight::unknown_us;
    if (request.flight == Flight::none) return actor.cpu_us();
    const Flight& flight = mailbox_[request.flight];
    return std::max(actor.cpu_us(), request.sends ? flight.released_us : flight.arrival_us);
  }

  void perform(Rank number, Strand& strand) {
    const Instruction& instruction = strand.instruction();
    CriticalPath& path = actors_[number].path;
    switch (instruction.verb) {
      case Verb::compute:
        return path.compute(number, instruction.time_us);
      case Verb::unpriced:
        return path.extend_to(path.end_us + instruction.time_us, Part::unpriced, {});
      case Verb::work:
        return path.extend_to(path.end_us + instruction.time_us, Part::library, instruction.call);
      case Verb::send:
        return send(number, strand, instruction);
      case Verb::receive:
        return post(number, strand, instruction);
      case Verb::launch:
        return launch(number, strand, instruction);
      case Verb::wait:
        return finish(number, strand, std::exchange(strand.request(instruction.handle), {}));
      case Verb::poll:
        return;
    }
  }

  void launch(Rank number, Strand& program, const Instruction& instruction) {
    const Launch& launched = actors_[number].call.launches[instruction.peer];
    const auto is_finished = std::make_shared<bool>(launched.routine->empty());
    if (launched.actor == number)
      program.request(instruction.handle) = {.is_finished = is_finished};
    if (*is_finished) return;
    actor_at(launched.actor)
        .collectives.push_back({.instructions = launched.routine.get(),
                                .channel = launched.channel,
                                .routine = launched.routine,
                                .is_finished = is_finished,
                                .queued_us = program.queued_us});
    if (launched.actor != number) wake(launched.actor, 0);
  }

  /// Switches join the run when they are first named.
  Actor& actor_at(Rank number) {
    while (std::ssize(actors_) <= number) {
      Actor& added = actors_.emplace_back();
      added.is_finished = added.is_in_library = true;
    }
    return actors_[number];
  }

  void post(Rank number, Strand& strand, const Instruction& instruction) {
    const std::uint32_t index =
        mailbox_.match(instruction.peer, number, strand.channel + instruction.channel, false);
    strand.request(instruction.handle) = {index, false};
    Flight& flight = mailbox_[index];
    flight.is_posted = true;
    flight.posted_us = actors_[number].cpu_us();
    if (flight.is_sent && flight.needs_handshake && !flight.is_started) shake_hands(index);
    if (holds_receivers_ && flight.arrival_us != Flight::unknown_us) end_at_match(flight);
  }

  void send(Rank number, Strand& strand, const Instruction& instruction) {
    actor_at(instruction.peer);
    Actor& actor = actors_[number];
    const std::uint32_t index =
        mailbox_.match(number, instruction.peer, strand.channel + instruction.channel, true);
    Flight& flight = mailbox_[index];
    ++result_.messages;
    flight.is_sent = true;
    flight.call = instruction.call;
    flight.collective = strand.channel;
    flight.senders_position = number < ranks_ ? source_.position(number) : 0;
    flight.path = actor.path;
    price(flight, instruction);
    if (is_between_nodes(flight)) join_siblings(actor, flight);
    const Price& costs = *flight.passage.price;
    flight.needs_handshake =
        !holds_receivers_ &&
        (costs.rendezvous || instruction.mode == Instruction::Mode::synchronous);
    const bool holds_sender = (flight.needs_handshake || costs.ends_at_match) &&
                              instruction.mode != Instruction::Mode::buffered;
    strand.request(instruction.handle) = {holds_sender ? index : Flight::none, true};
    if (!holds_sender) mailbox_.release(index);
    if (flight.needs_handshake) {
      if (flight.is_posted) shake_hands(index);
      return;
    }
    start(index);
    const double free_us = holds_receivers_ ? flight.start_us : flight.start_us - backlog_us_;
    actor.path.extend_to(free_us, Part::bandwidth, flight.call);
    actor.path.extend_to(actor.cpu_us() + costs.send.us, Part::library, flight.call);
  }

  static void join_siblings(Actor& sender, Flight& flight) {
    flight.has_siblings = sender.siblings_unposted > 0 || flight.passage.siblings_after > 0;
    if (flight.has_siblings && sender.siblings_unposted == 0)
      sender.siblings_unstarted += 1 + flight.passage.siblings_after;
    sender.siblings_unposted = flight.passage.siblings_after;
  }

  void price(Flight& flight, const Instruction& instruction) {
    if (instruction.price != nullptr) {
      flight.passage = {.price = instruction.price};
      return;
    }
    // Unlike a benchmark, a program sends what it has just computed.
    const Duplex context =
        instruction.duplex == Duplex::one_way ? Duplex::onward : instruction.duplex;
    const auto passage_of = [&](Bytes bytes) {
      Passage passage = pricer_.passage(flight.from, flight.to, bytes, context, Arrival::keep);
      if (instruction.time_us > 0)
        passage.price = pricer_.repeated(passage.price, instruction.time_us, true);
      return passage;
    };
    const Passage empty = passage_of(0);
    flight.latency_us = empty.price->transit.us + empty.hops * empty.price->hop.us;
    flight.passage = passage_of(instruction.bytes);
    if (flight.passage.price->rendezvous) {
      const auto transit_us = [&](Duplex duplex) {
        return pricer_.passage(flight.from, flight.to, instruction.bytes, duplex, Arrival::keep)
            .price->transit.us;
      };
      if (const double two_way_us = transit_us(Duplex::two_way); two_way_us > 0)
        flight.queueing = std::clamp(transit_us(Duplex::swap) / two_way_us - 1, 0.0, 1.0);
    }
    pricer_.post_with(flight.passage, instruction.siblings_after);
  }

  /// A long message moves once both sides have named it, and then the receiver's library has run,
  /// and then the sender's.
  void shake_hands(std::uint32_t index) {
    Flight& flight = mailbox_[index];
    if (!flight.is_receiver_ready) {
      Actor& receiver = actors_[flight.to];
      if (!receiver.is_in_library) return receiver.handshakes.push_back(index);
      flight.is_receiver_ready = true;
      flight.posted_us = receiver.cpu_us();
      // Within one call, the cost of an exchange already allows for this.
      if (receiver.sending_for != flight.collective)
        flight.posted_us +=
            flight.queueing * std::max(0.0, receiver.ports.send_free.us - flight.posted_us);
      if (const Price& costs = *flight.passage.price;
          flight.posted_us + costs.receive.us - costs.transit.us > flight.path.end_us)
        flight.path = receiver.path;
    }
    Actor& sender = actors_[flight.from];
    if (!sender.is_in_library) return sender.handshakes.push_back(index);
    if (sender.cpu_us() > flight.path.end_us) flight.path = sender.path;
    start(index);
  }

  void start(std::uint32_t index) {
    Flight& flight = mailbox_[index];
    Actor& sender = actors_[flight.from];
    flight.is_started = true;
    sender.sending_for = flight.collective;
    // They start in the order in which their receivers answer, and not in that of posting.
    if (flight.has_siblings)
      flight.passage.siblings_after = std::max(0, --sender.siblings_unstarted);
    sender.ports.cpu = {flight.passage.price->rendezvous ? sender.cpu_us() : flight.path.end_us};
    double* const queue_us = nic_queue_of(flight);
    if (queue_us != nullptr) sender.ports.send_free = later(sender.ports.send_free, {*queue_us});
    flight.start_us = pricer_.depart(sender.ports, flight.passage, {flight.posted_us}).us;
    if (queue_us != nullptr)
      *queue_us = flight.start_us +
                  flight.passage.price->work[static_cast<std::size_t>(Resource::node_link)].us;
    if (holds_receivers_)
      return set_alarm(first_byte_comes, index,
                       pricer_.first_byte(flight.passage, {flight.start_us}).us);
    // The port was busy with the bytes of the messages before it.
    flight.path.extend_to(flight.start_us, Part::bandwidth, flight.call);
    if (flight.start_us > calendar_.now_us())
      return set_alarm(flight_starts, index, flight.start_us);
    enter_network(index);
  }

  /// A NIC that ranks share sends their eager messages in the order in which it was given them.
  /// This is when it will have sent the last; null for any other message.
  double* nic_queue_of(const Flight& flight) {
    if (flight.passage.price->rendezvous || holds_receivers_ || !is_between_nodes(flight))
      return nullptr;
    const std::optional<Use> nic = pricer_.topology().nic_of(flight.from, false);
    return nic ? &nic_queues_us_[nic->id] : nullptr;
  }

  [[nodiscard]] bool is_between_nodes(const Flight& flight) const {
    const Layout& layout = job_.problem.layout;
    return std::max(flight.from, flight.to) < ranks_ &&
           layout.node_of(flight.from) != layout.node_of(flight.to);
  }

  void enter_network(std::uint32_t index) {
    Flight& flight = mailbox_[index];
    // Taken now, since a message that is held up on its way would find later ones at the port.
    flight.uncrowded_us =
        pricer_.deliver(actors_[flight.to].ports, flight.passage, {flight.start_us}).us;
    if (!pricer_.topology().has_sharing()) return land(index);
    std::deque<std::uint32_t>& queue = connections_[connection_of(flight)];
    queue.push_back(index);
    if (queue.size() == 1 && !enter_resources(index)) leave_resources(index);
  }

  /// The messages from one rank to another are one flow, so they pass what is shared in turn.
  static std::uint64_t connection_of(const Flight& flight) {
    return static_cast<std::uint64_t>(flight.from) << 32 | static_cast<std::uint32_t>(flight.to);
  }

  void leave_resources(std::uint32_t index) {
    const auto connection = connections_.find(connection_of(mailbox_[index]));
    std::deque<std::uint32_t>& queue = connection->second;
    do {
      land(queue.front());
      queue.pop_front();
    } while (!queue.empty() && !enter_resources(queue.front()));
    if (queue.empty()) connections_.erase(connection);
  }

  /// False if it shares nothing.
  bool enter_resources(std::uint32_t index) {
    Flight& flight = mailbox_[index];
    pricer_.topology().route(flight.from, flight.to, false, uses_);
    for (Use use : uses_) {
      const double work_us =
          use.share * flight.passage.price->work[static_cast<std::size_t>(use.resource)].us;
      if (work_us == 0) continue;
      // A negative latency is a burst that passes at once. It spares a slower link more time.
      if (use.resource == Resource::network_link && use.share > 1)
        flight.burst_us = (use.share - 1) * std::max(0.0, -flight.passage.price->latency.us);
      use.id = servers_.try_emplace(use.id, servers_.size()).first->second;
      calendar_.submit(index, use, work_us, flight.start_us);
      ++flight.resources_left;
    }
    return flight.resources_left > 0;
  }

  /// Once a message has passed all that it shares, its times are known.
  void land(std::uint32_t index) {
    Flight& flight = mailbox_[index];
    flight.arrival_us = flight.uncrowded_us;
    if (Endpoint idle; flight.passage.is_crowded())
      flight.arrival_us = std::max<double>(
          flight.arrival_us, pricer_.deliver(idle, flight.passage, {flight.start_us}).us);
    flight.released_us = flight.passage.price->rendezvous
                             ? pricer_.released(flight.passage, {flight.start_us}).us
                             : flight.arrival_us;
    if (actors_[flight.to].is_in_library) wake(flight.to, flight.arrival_us);
    if (flight.needs_handshake && actors_[flight.from].is_in_library)
      wake(flight.from, flight.released_us);
    mailbox_.release(index);
  }

  /// Extends a message's path to a moment of its flight.
  static CriticalPath path_to(const Flight& flight, double time_us) {
    CriticalPath path = flight.path;
    const Passage& passage = flight.passage;
    const double alone_us = passage.price->transit.us + passage.hops * passage.price->hop.us +
                            passage.siblings_after * passage.price->send_gap.us;
    path.extend_to(std::min(time_us, flight.start_us), Part::bandwidth, flight.call);
    path.extend_to(std::min(time_us, flight.start_us + flight.latency_us), Part::latency,
                   flight.call);
    path.extend_to(std::min(time_us, flight.start_us + alone_us), Part::bandwidth, flight.call);
    path.extend_to(time_us, Part::waiting, flight.call);
    return path;
  }

  /// Idles the actor until a moment of a flight.
  void await(Rank number, const Flight& flight, double time_us) {
    Actor& actor = actors_[number];
    if (time_us <= actor.cpu_us()) return;
    if (const CriticalPath::Stretch& late = flight.path.late;
        late.actor != nobody && late.actor != number && number < ranks_)
      result_.delay_us[late.actor] += std::clamp(late.end_us - actor.cpu_us(), 0.0, late.length_us);
    if (flight.path.end_us > time_us)
      return actor.path.extend_to(time_us, Part::waiting, flight.call);
    actor.path = path_to(flight, time_us);
  }

  void finish(Rank number, Strand& strand, const Strand::Request& request) {
    if (request.flight == Flight::none) return;
    Actor& actor = actors_[number];
    const Flight& flight = mailbox_[request.flight];
    const double end_us =
        request.sends ? flight.released_us
        : holds_receivers_
            ? flight.arrival_us
            : pricer_.received({actor.cpu_us()}, *flight.passage.price, {flight.arrival_us}).us;
    if (holds_receivers_ && !request.sends)
      strand.queued_us =
          std::max(strand.queued_us, flight.arrival_us - flight.passage.price->receive.us);
    await(number, flight, request.sends ? flight.released_us : flight.arrival_us);
    actor.path.extend_to(end_us, Part::library, flight.call);
    mailbox_.release(request.flight);
  }

  /// LogGOPSim's rule: a message takes its receiver's CPU as soon as that and the port are free.
  bool take_arrival(Rank number) {
    Actor& actor = actors_[number];
    if (actor.ports.receive_free.us > calendar_.now_us())
      return wake(number, actor.ports.receive_free.us), false;
    const std::uint32_t index = actor.arrivals.front();
    actor.arrivals.pop_front();
    Flight& flight = mailbox_[index];
    pricer_.hold(actor.ports, flight.passage, {calendar_.now_us()});
    await(number, flight, calendar_.now_us());
    actor.path.extend_to(actor.ports.cpu.us, Part::bandwidth, flight.call);
    flight.arrival_us = actor.cpu_us();
    if (flight.is_posted) end_at_match(flight);
    mailbox_.release(index);
    return true;
  }

  void end_at_match(Flight& flight) {
    flight.released_us =
        std::max(flight.arrival_us - flight.passage.price->receive.us, flight.posted_us);
    if (flight.passage.price->ends_at_match) wake(flight.from, flight.released_us);
  }

  /// The real run ended, so its library buffered what this machine's would not. False if no rank
  /// is stuck in a send.
  bool buffer_stuck_sends() {
    bool is_any_freed = false;
    for (const std::uint32_t index : mailbox_.unmatched()) {
      Flight& flight = mailbox_[index];
      if (!flight.is_sent || flight.released_us != Flight::unknown_us || !is_awaited(index))
        continue;
      ++result_.buffered_sends;
      is_any_freed = true;
      if (flight.is_started) {
        flight.released_us = calendar_.now_us();
        wake(flight.from, 0);
      } else {
        start(index);
      }
    }
    return is_any_freed;
  }

  bool is_awaited(std::uint32_t index) {
    Actor& sender = actors_[mailbox_[index].from];
    return !sender.is_finished &&
           sender.program.request(sender.program.instruction().handle).flight == index;
  }

  void require_all_matched() {
    const std::vector<std::uint32_t> unmatched = mailbox_.unmatched();
    for (const std::uint32_t index : unmatched) {
      const Flight& flight = mailbox_[index];
      if (!flight.is_sent && flight.to < ranks_ && !actors_[flight.to].is_finished)
        throw source_.never_ends(flight.to, source_.position(flight.to), flight.from, false);
    }
    for (const std::uint32_t index : unmatched) {
      const Flight& flight = mailbox_[index];
      if (!flight.is_sent) continue;
      if (flight.from < ranks_ &&
          (flight.call != TracedCall::send || (flight.needs_handshake && flight.is_started)))
        throw source_.never_ends(flight.from, flight.senders_position, flight.to, true);
      ++result_.unreceived_messages;
    }
    for (Rank rank = 0; rank < ranks_; ++rank) {
      if (!actors_[rank].is_finished)
        throw source_.never_ends(rank, source_.position(rank), nobody, false);
    }
  }

  Schedule job_;  ///< It has no phases, and only tells the pricer where the ranks are.
  Pricer pricer_;
  RunSource& source_;
  Rank ranks_;
  bool holds_receivers_;
  double backlog_us_;
  std::deque<Actor> actors_;
  Mailbox mailbox_;
  SharedResources calendar_;
  std::vector<Use> uses_;
  std::unordered_map<std::size_t, std::size_t> servers_;  ///< Numbered in the order of first use.
  std::unordered_map<std::size_t, double> nic_queues_us_;
  std::unordered_map<std::uint64_t, std::deque<std::uint32_t>> connections_;
  RunTiming result_;
};

}  // namespace

RunTiming simulate_run(const Physics& physics, Model model, const Layout& layout,
                       RunSource& source) {
  return RunSimulation(physics, model, layout, source).run();
}

}  // namespace collcast
