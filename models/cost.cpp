#include "models/cost.hpp"

#include "models/channel_cost.hpp"

namespace collcast {
namespace {

MessageCost loggp_cost(const LogGpSegment& loggp, Bytes bytes, bool receiver_holds_cpu) {
  const auto further = static_cast<double>(std::max<Bytes>(0, bytes - 1));
  const double data_us = further * std::max(loggp.overhead_per_byte_us, loggp.gap_per_byte_us);
  const double transit_us = std::max(0.0, 2 * loggp.overhead_us + loggp.latency_us + data_us);
  const double held_us = std::max(0.0, loggp.overhead_us + further * loggp.overhead_per_byte_us);
  const double gap_us = std::max(0.0, loggp.gap_us + further * loggp.gap_per_byte_us);
  return {.one_way_us = transit_us,
          .two_way_us = transit_us,
          .swap_us = transit_us,
          .send_us = held_us,
          .receive_us = receiver_holds_cpu ? std::max(0.0, loggp.overhead_us + data_us) : held_us,
          .send_gap_us = gap_us,
          .receive_gap_us = gap_us};
}

MessageCost sendrecv_cost(const SendRecv& curves, Bytes bytes, bool rendezvous, bool is_fresh) {
  // The curves are fitted apart, so noise could otherwise put them in an impossible order.
  const double unchanged_us = curves.one_way.at(bytes);
  const double fresh_us = is_fresh ? curves.fresh_one_way.at(bytes) : 0;
  const double one_way_us = unchanged_us + fresh_us;
  const double two_way_us = std::max(std::max(curves.two_way.at(bytes), unchanged_us) +
                                         (is_fresh ? curves.fresh_two_way.at(bytes) : 0),
                                     one_way_us);
  const double send_us = std::min(curves.send.at(bytes), unchanged_us);
  return {
      .one_way_us = one_way_us,
      .two_way_us = two_way_us,
      .swap_us = std::max(curves.swap.at(bytes), two_way_us),
      .send_us = send_us + (rendezvous ? fresh_us : 0),
      .receive_us =
          std::min(curves.receive.at(bytes), unchanged_us - (rendezvous ? 0 : send_us)) + fresh_us,
      .send_gap_us = curves.send_gap.at(bytes) + fresh_us,
      .receive_gap_us = curves.receive_gap.at(bytes) + fresh_us};
}

/// A transfer that is alone is never slowed by a shared resource.
double shared_work_us(const Curve& resource, const MessageCost& cost, Bytes bytes) {
  return std::min({resource.at(bytes), cost.send_gap_us, cost.one_way_us});
}

double message_term_us(const Physics& physics, Model model, const Term& term) {
  const MessageCost cost = message_cost(physics, model, term.level, term.bytes, term.is_fresh);
  const auto work_us = [&](const Curve& link) { return link_work_us(link, cost, term.bytes); };
  const auto memory_work_us = [&] { return shared_work_us(physics.node.memory, cost, term.bytes); };
  switch (term.kind) {
    case TermKind::one_way:
      return cost.one_way_us;
    case TermKind::two_way:
      return cost.two_way_us;
    case TermKind::swap:
      return cost.swap_us;
    case TermKind::send:
      return cost.send_us;
    case TermKind::receive:
      return cost.receive_us;
    case TermKind::send_gap:
      return cost.send_gap_us;
    case TermKind::receive_gap:
      return cost.receive_gap_us;
    case TermKind::node_link:
      return work_us(physics.node.link);
    case TermKind::node_memory:
      return memory_work_us();
    case TermKind::network_link:
      return work_us(physics.network.link);
    default:
      break;
  }
  const double most_work_us =
      physics.levels[term.level].name == inter_node
          ? std::max(work_us(physics.node.link), work_us(physics.network.link))
          : memory_work_us();
  return std::min(message_cost(physics, model, term.level, 0).one_way_us,
                  cost.one_way_us - most_work_us);
}

}  // namespace

double link_work_us(const Curve& link, const MessageCost& cost, Bytes bytes) {
  return std::min(link.at(bytes), cost.send_gap_us);
}

HostLink host_link(const Physics& physics, Model model) {
  const std::size_t level = physics.level_or_nearest(inter_node);
  const MessageCost longest = message_cost(physics, model, level, max_bytes);
  return {message_cost(physics, model, level, 0).one_way_us,
          std::min(longest.send_gap_us, longest.one_way_us) / max_bytes,
          shared_work_us(physics.node.link, longest, max_bytes) / max_bytes, physics.node.nics};
}

MessageCost message_cost(const Physics& physics, Model model, std::size_t level, Bytes bytes,
                         bool is_fresh) {
  const Level& costs = physics.levels[level];
  if (model == Model::alpha_beta) {
    const double time_us = costs.alpha_beta.at(bytes);
    return {time_us, time_us, time_us, time_us, time_us, time_us, time_us, true};
  }
  const bool rendezvous = costs.eager_limit_bytes && bytes > *costs.eager_limit_bytes;
  MessageCost cost =
      model == Model::loggp
          ? loggp_cost(segment_for(costs.loggp, bytes), bytes, physics.receiver_holds_cpu)
          : sendrecv_cost(costs.sendrecv.value(), bytes, rendezvous, is_fresh);
  cost.rendezvous = rendezvous;
  return cost;
}

Segment as_alpha_beta(const LogGpSegment& loggp) {
  const double beta_us = std::max(loggp.gap_per_byte_us, loggp.overhead_per_byte_us);
  return {loggp.from_bytes, loggp.latency_us + 2 * loggp.overhead_us - beta_us, beta_us};
}

std::size_t TermHash::operator()(const Term& term) const {
  const std::size_t tag = static_cast<std::size_t>(term.kind) + std::size_t{32} * term.level +
                          std::size_t{4096} * static_cast<std::size_t>(term.nodes);
  return static_cast<std::size_t>(term.bytes) * 1000003U + tag;
}

double term_us(const Physics& physics, Model model, const Term& term) {
  if (term.channels) return channel_term_us(physics, term);
  switch (term.kind) {
    case TermKind::hop:
      return physics.network.hop_us;
    case TermKind::copy:
      return physics.node.copy.at(term.bytes);
    case TermKind::first_touch:
      return physics.node.first_touch.at(term.bytes);
    case TermKind::call:
      return physics.node.call_us;
    case TermKind::compute:
      return 1;
    case TermKind::offload:
      return offload_us(physics.in_network.value(), term.bytes, {term.nodes, term.leaders_per_node},
                        host_link(physics, model));
    case TermKind::reduce: {
      const ReductionCost* const cost = physics.node.reduction_for(term.datatype, term.op);
      return cost == nullptr ? 0 : cost->time.at(term.bytes);
    }
    default:
      return message_term_us(physics, model, term);
  }
}

std::string parameter_of(const Physics& physics, Model model, const Term& term) {
  if (term.channels) return channel_parameter(term);
  const auto of_level = [&](const char* part) {
    return physics.levels[term.level].name + "." + (model == Model::alpha_beta ? "one_way" : part);
  };
  switch (term.kind) {
    case TermKind::one_way:
    case TermKind::latency:
      return of_level("one_way");
    case TermKind::swap:
    case TermKind::two_way:
      return of_level(model == Model::sendrecv ? "two_way" : "one_way");
    case TermKind::send:
      return of_level("send");
    case TermKind::receive:
      return of_level("receive");
    case TermKind::send_gap:
    case TermKind::receive_gap:
      return of_level("gap");
    case TermKind::node_link:
      return "node.link";
    case TermKind::node_memory:
      return "node.memory";
    case TermKind::network_link:
      return "network.link";
    case TermKind::hop:
      return "network.hop";
    case TermKind::reduce:
      return "node.reduction";
    case TermKind::copy:
      return "node.copy";
    case TermKind::first_touch:
      return "node.first_touch";
    case TermKind::call:
      return "node.call";
    case TermKind::offload:
      return "in_network";
    case TermKind::compute:
      break;
  }
  return "node.compute";
}

}  // namespace collcast
