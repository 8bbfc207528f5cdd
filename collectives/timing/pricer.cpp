#include "collectives/timing/pricer.hpp"

namespace collcast {

Pricer::Pricer(const Machine& machine, Model model, const Schedule& schedule, Tape::Mode mode)
    : machine_(machine),
      model_(model),
      schedule_(schedule),
      topology_(machine, schedule.problem.layout),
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
  const auto [place, is_new] = local_costs_.try_emplace(term);
  if (is_new) place->second = cost_of(term);
  return place->second;
}

void Pricer::find_price(const PriceKey& key) {
  auto place = prices_.find(key);
  if (place == prices_.end()) place = prices_.emplace(key, make_price(key)).first;
  last_key_ = key;
  last_price_ = &place->second;
}

Price Pricer::make_price(const PriceKey& key) {
  const Bytes bytes = key.count * width_of(schedule_.problem.datatype);
  // The whole of an offload is charged to the result's way back.
  if (key.level == to_switch) return {};
  if (key.level == from_switch) {
    return {.transit = cost_of({.kind = TermKind::offload,
                                .bytes = bytes,
                                .nodes = schedule_.offload.nodes,
                                .leaders_per_node = schedule_.offload.leaders_per_node})};
  }
  const auto term = [&](TermKind kind, bool contended = false) {
    return Term{.kind = kind, .contended = contended, .level = key.level, .bytes = bytes};
  };
  const MessageCost alone = message_cost(machine_, model_, key.level, bytes);
  const std::array transits = {std::pair(TermKind::one_way, alone.one_way_us),
                               std::pair(TermKind::two_way, alone.two_way_us),
                               std::pair(TermKind::swap, alone.swap_us)};
  const auto [transit_kind, transit_us] = transits.at(static_cast<std::size_t>(key.duplex));
  Price price{.transit = tape_.add_term(term(transit_kind), transit_us),
              .send = tape_.add_term(term(TermKind::send), alone.send_us),
              .receive = tape_.add_term(term(TermKind::receive), alone.receive_us),
              .send_gap = tape_.add_term(term(TermKind::send_gap), alone.send_gap_us),
              .receive_gap = tape_.add_term(term(TermKind::receive_gap), alone.receive_gap_us),
              .reduce = local(TermKind::reduce, key.count),
              .rendezvous = alone.rendezvous};
  if (machine_.holds_receivers(model_)) std::swap(price.rendezvous, price.ends_at_match);
  if (!topology_.has_sharing()) return price;
  price.latency = cost_of(term(TermKind::latency));
  constexpr std::array kinds = {TermKind::node_link, TermKind::node_memory, TermKind::network_link};
  for (std::size_t resource = 0; resource < kinds.size(); ++resource) {
    price.work[resource] = cost_of(term(kinds[resource]));
    price.contended[resource] =
        tape_.add_term(term(kinds[resource], true), price.work[resource].us);
  }
  return price;
}

}  // namespace collcast
