#pragma once

#include <map>
#include <unordered_map>

#include "collectives/timing/tape.hpp"
#include "collectives/timing/topology.hpp"

namespace collcast {

/// Everything that one kind of message costs, ready for the tape.
struct Price {
  Cost transit, send, receive, send_gap, receive_gap;
  Cost reduce;  ///< Of the data that arrives.
  bool rendezvous = false;
  /// Rendezvous under the receiver rule: the data leaves at once, and the send ends when it is
  /// taken up.
  bool ends_at_match = false;
  Cost latency;              ///< What remains of `transit` once the shared resources are passed.
  std::array<Cost, 3> work;  ///< On each kind of `Resource`.
  std::array<Cost, 3> contended;  ///< The same work, done for others.
  Cost hop;

  [[nodiscard]] std::array<double, 3> work_us() const {
    return {work[0].us, work[1].us, work[2].us};
  }
};

/// One message in its context.
struct Passage {
  const Price* price = nullptr;
  /// Its time in the busiest resource on its way, in multiples of its own work there.
  float crowd = 0;
  int hops = 0;
  Resource bottleneck = Resource::node_link;
  bool reduces = false;
  /// Sends posted with it and after it, whose data shares the sender's link with its own.
  Rank siblings_after = 0;

  [[nodiscard]] bool is_crowded() const { return crowd > 1; }
  /// Notes that it spends `us` in a resource, if that is its worst so far.
  void suffer(Resource resource, double us) {
    const double own_us = price->work[static_cast<std::size_t>(resource)].us;
    if (own_us == 0 || us <= crowd * price->work[static_cast<std::size_t>(bottleneck)].us) return;
    crowd = static_cast<float>(us / own_us);
    bottleneck = resource;
  }
};

/// An endpoint's CPU and its two ports.
struct Endpoint {
  Clock cpu;
  Clock send_free;
  Clock receive_free;
  /// The receive port's last idle stretch, which a message sent early may still use.
  double idle_begin_us = 0;
  double idle_end_us = 0;
};

/// The rules of time, shared by the reference simulator and every fast path. See docs/models.md.
class Pricer {
 public:
  Pricer(const Physics& physics, Model model, const Schedule& schedule, Tape::Mode mode);

  [[nodiscard]] const Topology& topology() const { return topology_; }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] bool holds_receivers() const { return physics_.holds_receivers(model_); }
  Tape& tape() { return tape_; }

  Passage passage(Rank from, Rank to, Elements count, Duplex duplex, Arrival arrival) {
    const Rank ranks = schedule_.problem.ranks();
    const auto [level, hops] = from < ranks && to < ranks ? topology_.level_and_hops(from, to)
                                                          : switch_level_and_hops(from, to);
    const PriceKey key{count, level, duplex};
    auto& [recent_key, price] =
        recent_[(static_cast<std::size_t>(count) * 5 + level) % recent_.size()];
    if (key != recent_key) price = &find_price(recent_key = key);
    return {.price = price, .hops = hops, .reduces = is_reducing(arrival) && count > 0};
  }

  /// One message that stands for `times` of them: sent one after another if `in_turn`, and
  /// otherwise in one burst, whose latencies overlap.
  const Price* repeated(const Price* price, double times, bool in_turn);

  /// `kind` is reduce, copy, call or compute.
  Cost local(TermKind kind, Elements count);
  [[nodiscard]] bool charges_touch(Elements scratch) const {
    return scratch > 0 && !physics_.node.first_touch.empty() && !schedule_.channels;
  }
  /// Pays for the first write to `count` of a scratch buffer's elements.
  void touch(Rank endpoint, Clock& cpu, Elements scratch, Elements count) {
    if (!charges_touch(scratch) || endpoint >= schedule_.problem.ranks()) return;
    cpu = tape_.after(cpu, local(TermKind::first_touch, scratch),
                      static_cast<double>(count) / static_cast<double>(scratch));
  }
  /// Under Send/Recv, a parent's rendezvous sends all move at once, so the first ends with the
  /// last. Eager ones queue, and the textbook models send one message at a time.
  void post_with(Passage& message, Rank siblings_after) const {
    if (model_ == Model::sendrecv && message.price->rendezvous)
      message.siblings_after = siblings_after;
  }
  Endpoint entering() {
    if (schedule_.problem.collective == Collective::pingpong) return {};
    return {.cpu = tape_.after({}, local(TermKind::call, 0))};
  }

  /// Starts a send whose receive was posted at `posted`, and says when its data begins to move.
  Clock depart(Endpoint& sender, const Passage& message, const Clock& posted) {
    const Price& price = *message.price;
    Clock start = later(sender.cpu, sender.send_free);
    if (price.rendezvous && posted.us + price.receive.us - price.transit.us > start.us) {
      start = tape_.after(tape_.after(posted, price.receive), price.transit, -1);
    }
    sender.send_free = tape_.after(start, price.send_gap);
    if (message.is_crowded()) sender.send_free = later(sender.send_free, cleared(message, start));
    sender.cpu = price.rendezvous ? start : tape_.after(start, price.send);
    return start;
  }

  /// When a send that began at `start` gives its buffer back. Never later than `depart` left an
  /// eager sender.
  Clock released(const Passage& message, const Clock& start) {
    const Price& price = *message.price;
    if (price.ends_at_match) return first_byte(message, start);
    if (!price.rendezvous) return start;
    Clock origin = start;
    if (message.is_crowded()) {
      origin = later(start, tape_.after(tape_.after(cleared(message, start), price.latency),
                                        price.transit, -1));
    }
    return tape_.after(origin, price.send);
  }

  /// Takes a message through its receiver's port, and says when the data was there.
  Clock deliver(Endpoint& receiver, const Passage& message, const Clock& start) {
    const Price& price = *message.price;
    Clock arrival = tape_.after(enter_port(receiver, price.receive_gap, start), price.transit);
    if (message.is_crowded())
      arrival = tape_.at_least(arrival, cleared(message, start), price.latency);
    if (message.siblings_after > 0)
      arrival = tape_.after(arrival, price.send_gap, message.siblings_after);
    if (message.hops > 0) arrival = tape_.after(arrival, price.hop, message.hops);
    return arrival;
  }

  /// When a receive ends that is awaited from `cpu` on.
  Clock received(const Clock& cpu, const Price& price, const Clock& arrival) {
    return price.rendezvous ? later(arrival, cpu) : tape_.at_least(arrival, cpu, price.receive);
  }

  /// Completes a receive, and says when the data was there.
  Clock arrive(Endpoint& receiver, const Passage& message, const Clock& start) {
    const Clock arrival = deliver(receiver, message, start);
    receiver.cpu = received(receiver.cpu, *message.price, arrival);
    if (message.reduces) receiver.cpu = tape_.after(receiver.cpu, message.price->reduce);
    return arrival;
  }

  /// One whole message, whose receive was posted at `posted`. Says when its sender is released.
  Clock pass(Endpoint& sender, Endpoint& receiver, const Passage& message, const Clock& posted) {
    const Clock start = depart(sender, message, posted);
    arrive(receiver, message, start);
    return released(message, start);
  }

  /// Under the receiver rule: when a message that began at `start` asks for its receiver's CPU.
  Clock first_byte(const Passage& message, const Clock& start) {
    const Price& price = *message.price;
    return tape_.after(tape_.after(tape_.after(start, price.transit), price.receive, -1), price.hop,
                       message.hops);
  }

  /// Under the receiver rule: the message takes its receiver's CPU and port from `now`.
  void hold(Endpoint& receiver, const Passage& message, const Clock& now) {
    receiver.cpu = tape_.after(now, message.price->receive);
    receiver.receive_free = tape_.after(now, message.price->receive_gap);
  }

  /// When a crowded message has passed its bottleneck.
  Clock cleared(const Passage& message, const Clock& start) {
    const auto resource = static_cast<std::size_t>(message.bottleneck);
    return tape_.after(tape_.after(start, message.price->work[resource]),
                       message.price->contended[resource], message.crowd - 1);
  }

 private:
  static constexpr std::uint32_t to_switch = ~0U;
  static constexpr std::uint32_t from_switch = to_switch - 1;
  static constexpr std::uint32_t from_node_switch = to_switch - 2;

  [[nodiscard]] std::pair<std::uint32_t, int> switch_level_and_hops(Rank from, Rank to) const {
    const Rank ranks = schedule_.problem.ranks();
    if (to >= ranks) return {to_switch, 0};
    if (from - ranks < schedule_.node_switches) return {from_node_switch, 0};
    return {from_switch, topology_.reduction_hops()};
  }

  struct PriceKey {
    Elements count = -1;
    std::uint32_t level = 0;
    Duplex duplex = Duplex::one_way;

    auto operator<=>(const PriceKey&) const = default;
  };

  const Price& find_price(const PriceKey& key);
  Price make_price(const PriceKey& key);
  void add_other_groups(Price& price, std::uint32_t level, Bytes bytes);
  Price make_channel_price(std::uint32_t level, Bytes bytes);
  [[nodiscard]] Term in_channels(Term term) const;
  Cost cost_of(const Term& term) { return tape_.add_term(term, term_us(physics_, model_, term)); }

  /// The port serves messages in the order they are awaited, and never idles while one could use
  /// it.
  Clock enter_port(Endpoint& receiver, const Cost& gap, const Clock& start) {
    Clock entered = start;
    if (start.us >= receiver.receive_free.us) {
      if (start.us > receiver.receive_free.us) {
        receiver.idle_begin_us = receiver.receive_free.us;
        receiver.idle_end_us = start.us;
      }
    } else {
      const double idle_us =
          std::max(0.0, receiver.idle_end_us - std::max(double{start.us}, receiver.idle_begin_us));
      receiver.idle_end_us -= std::min(idle_us, gap.us);
      if (idle_us >= gap.us) return start;
      entered = tape_.after(receiver.receive_free, gap, -idle_us / gap.us);
    }
    receiver.receive_free = tape_.after(entered, gap);
    return entered;
  }

  const Physics& physics_;
  Model model_;
  const Schedule& schedule_;
  Topology topology_;
  Tape tape_;
  Cost hop_;
  std::map<PriceKey, Price> prices_;
  std::unordered_map<Term, Cost, TermHash> local_costs_;
  std::map<std::tuple<const Price*, double, bool>, Price> repeated_prices_;
  struct RecentPrice {
    PriceKey key;
    const Price* price = nullptr;
  };
  std::array<RecentPrice, 16> recent_;
};

}  // namespace collcast
