#include "collectives/timing/pricer.hpp"

#include <cmath>

#include "models/channel_cost.hpp"

namespace collcast {

Pricer::Pricer(const Physics& physics, Model model, const Schedule& schedule, Tape::Mode mode)
    : physics_(physics),
      model_(model),
      schedule_(schedule),
      topology_(physics, schedule.problem.layout, !schedule.channels),
      tape_(mode) {
  hop_ = cost_of({.kind = TermKind::hop});
}

Cost Pricer::local(TermKind kind, Elements count) {
  const Problem& problem = schedule_.problem;
  if (count == 0 && (kind == TermKind::copy || kind == TermKind::reduce)) return {};
  Term term{.kind = kind, .bytes = count * width_of(problem.datatype)};
  if (kind == TermKind::reduce) {
    term.datatype = problem.datatype;
    term.op = problem.op;
  }
  if (schedule_.channels) term = in_channels(term);
  const auto [place, is_new] = local_costs_.try_emplace(term);
  if (is_new) place->second = cost_of(term);
  return place->second;
}

const Price& Pricer::find_price(const PriceKey& key) {
  auto place = prices_.find(key);
  if (place == prices_.end()) {
    place = prices_.emplace(key, make_price(key)).first;
    place->second.hop = hop_;
  }
  return place->second;
}

const Price* Pricer::repeated(const Price* price, double times, bool in_turn) {
  const auto [place, is_new] = repeated_prices_.try_emplace({price, times, in_turn}, *price);
  Price& many = place->second;
  if (!is_new) return &many;
  std::vector<Cost*> costs = {&many.send_gap, &many.receive_gap};
  for (Cost& work : many.work) costs.push_back(&work);
  for (Cost& work : many.contended) costs.push_back(&work);
  if (in_turn || !many.rendezvous) costs.insert(costs.end(), {&many.send, &many.receive});
  if (in_turn || holds_receivers())
    costs.insert(costs.end(), {&many.transit, &many.latency, &many.hop});
  for (Cost* const cost : costs) *cost = tape_.multiplied(*cost, times);
  return &many;
}

Term Pricer::in_channels(Term term) const {
  term.channels = schedule_.channels;
  if (term.channels)
    term.channels->groups = static_cast<std::uint16_t>(schedule_.problem.layout.groups);
  term.nodes = schedule_.problem.layout.nodes();
  term.leaders_per_node = schedule_.problem.layout.ranks_per_node;
  return term;
}

/// A GPU is never held by a message: its channels write straight into the receiver's buffers.
Price Pricer::make_channel_price(std::uint32_t level, Bytes bytes) {
  const bool is_from_rank = level < from_node_switch;
  Crossing crossing =
      level == from_switch ? Crossing::from_network_switch : Crossing::from_node_switch;
  if (is_from_rank)
    crossing = level == physics_.find_level(inter_node) ? Crossing::network : Crossing::node;
  const auto cost = [&](TermKind kind, bool contended = false) {
    return cost_of(in_channels({.kind = kind,
                                .contended = contended,
                                .level = static_cast<std::uint32_t>(crossing),
                                .bytes = bytes}));
  };
  Price price{.transit = cost(TermKind::one_way), .receive_gap = cost(TermKind::send_gap)};
  if (is_from_rank) price.send_gap = price.receive_gap;
  if (!topology_.has_sharing()) return price;
  constexpr auto link = static_cast<std::size_t>(Resource::network_link);
  price.latency = cost(TermKind::latency);
  price.work[link] = cost(TermKind::network_link);
  price.contended[link] = cost(TermKind::network_link, true);
  return price;
}

Price Pricer::make_price(const PriceKey& key) {
  const Bytes bytes = key.count * width_of(schedule_.problem.datatype);
  // The whole of an offload is charged to the result's way back.
  if (key.level == to_switch) return {};
  if (schedule_.channels) return make_channel_price(key.level, bytes);
  if (key.level >= from_node_switch) {
    const double sharers = schedule_.problem.layout.sharers_of_a_nic(physics_.node.nics);
    return {.transit = cost_of({.kind = TermKind::offload,
                                .bytes = std::llround(sharers * static_cast<double>(bytes)),
                                .nodes = schedule_.offload.nodes,
                                .leaders_per_node = schedule_.offload.leaders_per_node})};
  }
  // A library copies its input before it exchanges any, except in an Alltoall.
  const bool is_fresh =
      key.duplex != Duplex::one_way && schedule_.problem.collective != Collective::alltoall &&
      model_ == Model::sendrecv && physics_.levels[key.level].sendrecv.value().knows_fresh_data();
  const auto term = [&](TermKind kind, bool contended = false) {
    return Term{.kind = kind,
                .contended = contended,
                .is_fresh = is_fresh,
                .level = key.level,
                .bytes = bytes};
  };
  const MessageCost alone = message_cost(physics_, model_, key.level, bytes, is_fresh);
  const std::array transits = {std::pair(TermKind::one_way, alone.one_way_us),
                               std::pair(TermKind::two_way, alone.two_way_us),
                               std::pair(TermKind::swap, alone.swap_us),
                               std::pair(TermKind::one_way, alone.one_way_us)};
  const auto [transit_kind, transit_us] = transits.at(static_cast<std::size_t>(key.duplex));
  Price price{.transit = tape_.add_term(term(transit_kind), transit_us),
              .send = tape_.add_term(term(TermKind::send), alone.send_us),
              .receive = tape_.add_term(term(TermKind::receive), alone.receive_us),
              .send_gap = tape_.add_term(term(TermKind::send_gap), alone.send_gap_us),
              .receive_gap = tape_.add_term(term(TermKind::receive_gap), alone.receive_gap_us),
              .reduce = local(TermKind::reduce, key.count),
              .rendezvous = alone.rendezvous};
  if (physics_.holds_receivers(model_)) std::swap(price.rendezvous, price.ends_at_match);
  if (!topology_.has_sharing() && schedule_.problem.layout.groups == 1) return price;
  price.latency = cost_of(term(TermKind::latency));
  constexpr std::array kinds = {TermKind::node_link, TermKind::node_memory, TermKind::network_link};
  for (std::size_t resource = 0; resource < kinds.size(); ++resource) {
    price.work[resource] = cost_of(term(kinds[resource]));
    price.contended[resource] =
        tape_.add_term(term(kinds[resource], true), price.work[resource].us);
  }
  if (schedule_.problem.layout.groups > 1) add_other_groups(price, key.level, bytes);
  return price;
}

/// Like groups send alike at the same moments. So each shared resource does several times the work
/// for a message, which then takes at least that long.
void Pricer::add_other_groups(Price& price, std::uint32_t level, Bytes bytes) {
  const Layout& layout = schedule_.problem.layout;
  const Node& node = physics_.node;
  const bool leaves_node = layout.nodes() > 1 && level == physics_.level_or_nearest(inter_node);
  const double sharers =
      leaves_node ? layout.sharers_of_a_nic(node.nics)
                  : std::clamp(node.cores_per_memory.value_or(max_ranks) / layout.ranks_per_node, 1,
                               layout.groups);
  const Resource shared = leaves_node ? Resource::node_link : Resource::node_memory;
  double own_us = price.work[static_cast<std::size_t>(shared)].us;
  // Where a NIC's rate is unknown, one rank's stream is taken to fill it.
  if (leaves_node && node.link.empty())
    own_us = host_link(physics_, model_).rank_per_byte_us * static_cast<double>(bytes);
  if (sharers == 1) return;
  const auto lengthen = [&](Cost& cost, double least_us) {
    if (cost.us > 0 && cost.us < least_us) cost = tape_.multiplied(cost, least_us / cost.us);
  };
  const double one_way_us = message_cost(physics_, model_, level, bytes).one_way_us;
  double wait_us = price.latency.us + sharers * own_us - one_way_us;
  // A handshake that queues behind its partner's data finds, on average, half of the other groups'
  // there too.
  if (wait_us > 0 && price.rendezvous)
    wait_us += std::min(own_us, price.transit.us - one_way_us) * (sharers - 1) / 2;
  lengthen(price.transit, price.transit.us + wait_us);
  if (price.rendezvous) lengthen(price.send, price.send.us + wait_us);
  for (Cost* const gap : {&price.send_gap, &price.receive_gap}) lengthen(*gap, sharers * own_us);
  for (auto* const costs : {&price.work, &price.contended}) {
    for (Cost& work : *costs) work = tape_.multiplied(work, sharers);
  }
}

}  // namespace collcast
