#include "collectives/forecast/floor.hpp"

#include "models/cost.hpp"

namespace collcast {
namespace {

/// The least that a byte costs, at any size.
template <typename Time>
double best_per_byte_us(const Time& time_us) {
  double best = time_us(max_bytes) / max_bytes;
  for (Bytes bytes = 16 * kibibyte; bytes <= 64 * mebibyte; bytes *= 4)
    best = std::min(best, time_us(bytes) / static_cast<double>(bytes));
  return best;
}

double stream_per_byte_us(const Physics& physics, Model model) {
  const std::size_t level = physics.level_or_nearest(inter_node);
  return best_per_byte_us([&](Bytes bytes) {
    const MessageCost cost = message_cost(physics, model, level, bytes);
    return std::min(cost.one_way_us, cost.send_gap_us);
  });
}

/// A link is never slower than the stream of one rank that was seen to cross it.
double link_per_byte_us(const Physics& physics, Model model, const Curve& link) {
  const std::size_t level = physics.level_or_nearest(inter_node);
  return best_per_byte_us([&](Bytes bytes) {
    return link_work_us(link, message_cost(physics, model, level, bytes), bytes);
  });
}

/// Through the links of the busiest node, in one direction.
double least_node_bytes(const Call& call, bool may_offload) {
  const auto bytes = static_cast<double>(call.bytes());
  const double nodes = call.layout.nodes();
  const double here = call.layout.ranks_per_node;
  const double elsewhere = call.ranks() - here;
  switch (call.collective) {
    case Collective::allreduce:
      return may_offload ? bytes : 2 * bytes * (nodes - 1) / nodes;
    case Collective::allgather:
    case Collective::reduce_scatter:
    case Collective::gather:
    case Collective::scatter:
      return bytes * elsewhere;
    case Collective::alltoall:
      return bytes * elsewhere * here;
    default:
      return bytes;
  }
}

}  // namespace

double floor_of_any_algorithm_us(const Physics& physics, Model model, const Call& call,
                                 bool may_offload) {
  const bool spans_nodes = call.layout.nodes() > 1;
  const std::size_t level = physics.level_or_nearest(spans_nodes ? inter_node : intra_socket);
  const double latency_us = message_cost(physics, model, level, 0).one_way_us;
  if (!spans_nodes) return latency_us;
  const double stream_us = stream_per_byte_us(physics, model);
  const double ranks = call.layout.ranks_per_node;
  const double per_byte_us =
      std::max(stream_us / ranks, link_per_byte_us(physics, model, physics.node.link) /
                                      std::min<double>(ranks, physics.node.nics));
  return std::max(latency_us, least_node_bytes(call, may_offload) * per_byte_us);
}

double share_of_floor_shown(const Physics& as_timed, const AnchoredCollective& anchors,
                            const AnchoredChoice& timed, bool may_offload, double mean_share) {
  double least_share = 1;
  std::size_t far_below = 0;
  for (const AnchoredCurve& curve : timed.curves) {
    const AnchoredJob& job = anchors.jobs[curve.job];
    for (const Anchor& timing : curve.timings) {
      const Call call{
          anchors.collective, {job.ranks, job.ranks_per_node}, timing.bytes, Datatype::int8};
      const double share = timing.time_us /
                           (curve.details.statistic == Statistic::max ? 1 : mean_share) /
                           floor_of_any_algorithm_us(as_timed, Model::sendrecv, call, may_offload);
      least_share = std::min(least_share, share);
      far_below += share < prior::share_that_disproves_a_floor ? 1 : 0;
    }
  }
  return far_below < prior::timings_that_disprove_a_floor ? 1 : least_share;
}

Physics bare_links(const Physics& physics, Model model) {
  Physics bare{.network = physics.network, .in_network = physics.in_network};
  for (std::size_t index = 0; index < physics.levels.size(); ++index) {
    const Level& level = physics.levels[index];
    const double latency_us = message_cost(physics, model, index, 0).one_way_us;
    const double per_byte_us = level.name == inter_node ? stream_per_byte_us(physics, model) : 0;
    // The longer of the latency and the time on the wire.
    Curve transit = Curve::line(latency_us, 0);
    if (latency_us < per_byte_us * max_bytes)
      transit.segments.push_back(
          {static_cast<Bytes>(latency_us / per_byte_us) + 1, 0, per_byte_us});
    const Curve wire = Curve::line(0, per_byte_us);
    bare.levels.push_back({.name = level.name,
                           .cores = level.cores,
                           .sendrecv = SendRecv{transit, transit, transit, {}, {}, wire, wire}});
  }
  const auto bare_link = [&](const Curve& link) {
    return link.empty() ? Curve{} : Curve::line(0, link_per_byte_us(physics, model, link));
  };
  bare.node = {.sockets = physics.node.sockets,
               .cores_per_socket = physics.node.cores_per_socket,
               .link = bare_link(physics.node.link),
               .nics = physics.node.nics};
  bare.network.link = bare_link(physics.network.link);
  return bare;
}

}  // namespace collcast
