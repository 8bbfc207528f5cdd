#include "collectives/timing/miniature/script_writer.hpp"

namespace collcast {
namespace {

/// A step or a lane, and how many it stands for.
struct Pick {
  std::int64_t index;
  double times = 1;
};

/// `wanted` of `count` things, in order, chosen so that their costs are spread like those of all.
std::vector<Pick> pick_typical(std::int64_t count, std::int64_t wanted,
                               const std::function<double(std::int64_t)>& cost_of) {
  const std::int64_t tried = std::min(count, 8 * wanted);
  std::vector<std::pair<double, std::int64_t>> candidates;
  for (std::int64_t part = 0; part < tried; ++part) {
    const std::int64_t first = part * count / tried;
    const std::int64_t length = (part + 1) * count / tried - first;
    const std::int64_t index =
        first + static_cast<std::int64_t>(evenly_scattered(part) * static_cast<double>(length));
    candidates.emplace_back(cost_of(index), index);
  }
  std::ranges::sort(candidates);
  std::vector<Pick> picks;
  picks.reserve(static_cast<std::size_t>(wanted));
  for (std::int64_t part = 0; part < wanted; ++part) {
    picks.push_back({candidates[(2 * part + 1) * tried / (2 * wanted)].second,
                     static_cast<double>(count) / static_cast<double>(wanted)});
  }
  std::ranges::sort(picks, {}, &Pick::index);
  return picks;
}

/// A message that leaves the sample comes back as one that would enter it in the same lane, so the
/// sample closes on itself. Where the two are not as many, stand-ins take the rest.
class StepsScript {
 public:
  StepsScript(ScriptWriter& writer, const Phase& phase, const Steps& rule,
              std::span<const Participant> participants, const Abridgement& cut)
      : writer_(writer),
        pricer_(writer.pricer),
        sample_(writer.sample),
        phase_(phase),
        rule_(rule),
        participants_(participants),
        cut_(cut) {
    if (!rule.symmetry) return;
    if (rule.symmetry->ring && rule.symmetry->sizes && cut.skipped > 0)
      common_count_ = rule.symmetry->sizes(0).largest;
    const int radix = rule.symmetry->radix;
    if (radix < 2 || writer.layout.placement != Placement::block) return;
    for (low_digits_ = 1; low_digits_ <= sample_.tiling().size() / radix;) low_digits_ *= radix;
  }

  void write() {
    if (cut_.most_steps > 0 && rule_.steps > cut_.most_steps) {
      const auto cost_of = [&](std::int64_t step) { return rough_cost_us(step, 0); };
      for (const Pick& step : pick_typical(rule_.steps, cut_.most_steps, cost_of)) write_step(step);
      return;
    }
    for (std::int64_t step = 0; step < rule_.steps; ++step) {
      if (step == cut_.skip_from) step += cut_.skipped;
      write_step({step});
    }
  }

 private:
  using Verb = Script::Verb;

  struct Flow {
    Rank from;  ///< Ranks.
    Rank to;
    Rank sender;  ///< Actors, or `nobody`.
    Rank receiver;
    Move move;
    std::pair<Rank, Rank> likeness;  ///< Of its receiver: flows that are alike sort together.
  };
  struct Delivery {
    std::uint32_t message;
    Rank receiver;
    Operation wait;
    double times;
  };

  void set_traffic(std::int64_t step, Rank lane) {
    writer_.set_traffic(
        {[this, step, lane](Rank member) { return rule_.move(step, lane, member).to; },
         rule_.symmetry.has_value(), link_load_});
  }

  /// Only the order of these matters.
  double rough_cost_us(std::int64_t step, Rank lane) {
    set_traffic(step, lane);
    constexpr std::size_t probes = 4;
    double total_us = 0;
    for (std::size_t probe = 0; probe < probes; ++probe) {
      const Participant& participant = participants_[static_cast<std::size_t>(
          evenly_scattered(static_cast<std::int64_t>(probe)) *
          static_cast<double>(participants_.size()))];
      const Move move = rule_.move(step, lane, participant.member);
      if (move.to == nobody) continue;
      const Rank to = phase_.map(participant.group, move.to);
      const Passage passage =
          pricer_.passage(participant.rank, to, move.sent.count, Duplex::two_way, Arrival::keep);
      const Price& price = *passage.price;
      float load = 0;
      for (const Use& use : writer_.links_in_traffic(participant.rank, to))
        load = std::max(load, use.share);
      total_us += price.transit.us + passage.hops * price.hop.us +
                  load * price.work[static_cast<std::size_t>(Resource::network_link)].us;
    }
    return total_us;
  }

  std::vector<Pick> lanes_of(std::int64_t step) {
    const Rank lanes = rule_.lanes_in(step);
    std::vector<Pick> picks;
    link_load_.reset();
    const auto target_in = [&](Rank lane) { return rule_.move(step, lane, 0).to; };
    const bool has_one_peer =
        cut_.most_lanes > 0 && lanes > 1 && target_in(0) == target_in(lanes - 1);
    const Rank most =
        has_one_peer ? std::min(cut_.most_lanes, most_lanes_to_one_peer) : cut_.most_lanes;
    if (most == 0 || lanes <= most + 1) {
      for (Rank lane = 0; lane < lanes; ++lane) picks.push_back({lane});
      return picks;
    }
    const Fabric* const fabric = pricer_.topology().shared_fabric();
    if (fabric != nullptr && lanes + 1 == writer_.layout.ranks)
      link_load_ = fabric->all_to_all_load();
    picks = pick_typical(lanes - 1, most, [&](std::int64_t lane) {
      return has_one_peer ? 0 : rough_cost_us(step, static_cast<Rank>(lane));
    });
    // The last goes alone, so that the burst ends with the latency of one message.
    picks.push_back({lanes - 1});
    return picks;
  }

  void write_step(const Pick& step) {
    step_ = step;
    opens_call_ = step.index == 0 && pricer_.schedule().opens_with(phase_);
    sends_.clear();
    deliveries_.clear();
    for (const Pick& lane : lanes_of(step.index)) {
      lane_ = lane;
      write_lane(static_cast<Rank>(lane.index));
    }
    for (const Delivery& each : deliveries_)
      writer_.act(each.receiver, Verb::receive, each.message);
    for (const auto& [sender, message] : sends_) writer_.act(sender, Verb::send, message);
    for (const auto& [sender, message] : sends_) {
      if (writer_.script.actions[sender].back().verb == Verb::send)
        writer_.act(sender, Verb::finish_sends);
    }
    for (const Delivery& each : deliveries_) {
      writer_.act(each.receiver, Verb::wait, each.message);
      writer_.work(each.receiver, each.wait, each.times);
    }
  }

  void write_lane(Rank lane) {
    const std::int64_t step = step_.index;
    if (!sample_.is_whole() || link_load_) set_traffic(step, lane);
    leaving_.clear();
    entering_.clear();
    model_send_ = model_receive_ = Script::none;
    const Stride senders = rule_.senders ? rule_.senders(step, lane) : Stride{};
    const Rank end = std::min(senders.end, rule_.members);
    const std::int64_t candidates =
        phase_.map.groups * ceil_div(std::max(0, end - senders.first), senders.stride);
    if (candidates <= std::ssize(participants_)) {
      for (Rank group = 0; group < phase_.map.groups; ++group) {
        for (Rank member = senders.first; member < end; member += senders.stride) {
          const Rank rank = phase_.map(group, member);
          offer({group, member, rank, sample_.actor_of(rank)}, rule_.move(step, lane, member));
        }
      }
    } else {
      for (const Participant& participant : participants_) {
        const Move own = rule_.move(step, lane, participant.member);
        offer(participant, own);
        if (own.from == nobody) continue;
        const Rank from = phase_.map(participant.group, own.from);
        if (sample_.actor_of(from) == nobody)
          offer({participant.group, own.from, from, nobody}, rule_.move(step, lane, own.from));
      }
    }
    close_sample();
  }

  void offer(const Participant& sender, const Move& move) {
    if (move.to == nobody) return;
    const Rank to = phase_.map(sender.group, move.to);
    Flow flow{sender.rank, to, sender.actor, sample_.actor_of(to), move};
    if (flow.sender != nobody && flow.receiver != nobody) {
      add(flow, flow);
    } else if (flow.sender != flow.receiver) {
      flow.likeness = {low_digits_ > 0 ? move.to % low_digits_ : sample_.tiling().position_of(to),
                       to};
      (flow.sender == nobody ? entering_ : leaving_).push_back(flow);
    }
  }

  /// A message with the sending of one flow and the receiving of another.
  std::uint32_t add(const Flow& out, const Flow& in) {
    const Elements count = common_count_.value_or(out.move.sent.count);
    Passage passage =
        pricer_.passage(out.from, out.to, count, out.move.duplex(opens_call_), Arrival::keep);
    if (lane_.times != 1) passage.price = pricer_.repeated(passage.price, lane_.times, false);
    if (step_.times != 1) passage.price = pricer_.repeated(passage.price, step_.times, true);
    const ScriptWriter::Shares shares = sample_.is_whole() && !link_load_
                                            ? writer_.route(out.from, out.to)
                                            : writer_.route_in_traffic(out.from, out.to, in.to);
    const std::uint32_t message =
        writer_.add_message(passage, out.sender, in.receiver, shares, count);
    if (out.sender < sample_.actors()) sends_.emplace_back(out.sender, model_send_ = message);
    if (in.receiver < sample_.actors()) {
      deliveries_.push_back({model_receive_ = message,
                             in.receiver,
                             {.type = Operation::Type::wait,
                              .arrival = in.move.arrival,
                              .range = {0, common_count_.value_or(in.move.sent.count)},
                              .scratch = rule_.scratch_for(step_.index, in.move)},
                             step_.times * lane_.times});
    }
    return message;
  }

  void close_sample() {
    std::ranges::sort(leaving_, {}, &Flow::likeness);
    std::ranges::sort(entering_, {}, &Flow::likeness);
    const std::size_t more = std::max(leaving_.size(), entering_.size());
    const std::size_t fewer = std::min(leaving_.size(), entering_.size());
    const bool more_leave = leaving_.size() > entering_.size();
    for (std::size_t index = 0, paired = 0; index < more; ++index) {
      if (paired < fewer && index * fewer >= paired * more) {
        add(leaving_[more_leave ? index : paired], entering_[more_leave ? paired : index]);
        ++paired;
      } else if (more_leave) {
        add_with_receiving_stand_in(leaving_[index]);
      } else {
        add_with_sending_stand_in(entering_[index], fewer > 0);
      }
    }
  }

  /// It posts its receive when a sampled rank does.
  void add_with_receiving_stand_in(Flow flow) {
    flow.receiver = writer_.add_stand_in();
    const std::uint32_t message = add(flow, flow);
    if (model_receive_ != Script::none)
      writer_.follow(flow.receiver, Verb::follow_receive, {model_receive_});
    writer_.act(flow.receiver, Verb::receive, message);
  }

  /// It sends when a sampled rank does or, if none does, as soon as the receiver is ready.
  void add_with_sending_stand_in(Flow flow, bool is_model_alike) {
    flow.sender = writer_.add_stand_in();
    const std::uint32_t message = add(flow, flow);
    if (is_model_alike) writer_.script.messages[message].as_crowded_as = model_send_;
    if (model_send_ == Script::none) {
      writer_.follow(flow.sender, Verb::follow_receive, {message});
    } else {
      writer_.follow(flow.sender, Verb::follow_send, {model_send_});
    }
    writer_.act(flow.sender, Verb::send, message);
  }

  static constexpr Rank most_lanes_to_one_peer = 16;

  ScriptWriter& writer_;
  Pricer& pricer_;
  const Sample& sample_;
  const Phase& phase_;
  const Steps& rule_;
  std::span<const Participant> participants_;
  const Abridgement& cut_;
  /// In a long ring every block passes every rank, so the largest sets the pace.
  std::optional<Elements> common_count_;
  Rank low_digits_ = 0;  ///< In an exchange by digits, members that agree in these are alike.

  Pick step_{};
  Pick lane_{};
  bool opens_call_ = false;
  std::optional<double> link_load_;
  std::vector<std::pair<Rank, std::uint32_t>> sends_;
  std::vector<Delivery> deliveries_;
  std::vector<Flow> leaving_;
  std::vector<Flow> entering_;
  std::uint32_t model_send_ = Script::none;  ///< The lane's latest by a sampled rank.
  std::uint32_t model_receive_ = Script::none;
};

}  // namespace

void write_steps(ScriptWriter& writer, const Phase& phase, const Steps& rule,
                 std::span<const Participant> participants, const Abridgement& cut) {
  if (!participants.empty()) StepsScript(writer, phase, rule, participants, cut).write();
}

}  // namespace collcast
