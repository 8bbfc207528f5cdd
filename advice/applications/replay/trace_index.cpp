#include "advice/applications/replay/trace_index.hpp"

#include <numeric>

namespace collcast {
namespace {

/// A year, which keeps every sum finite.
constexpr std::int64_t longest_event_ns = std::int64_t{1} << 55;

bool is_within(std::int64_t value, std::int64_t most) { return value >= 0 && value <= most; }

/// The checksums held, so anything else was written by a faulty program.
bool is_possible(const TraceEvent& event, Rank ranks, std::int64_t communicators,
                 std::int64_t requests) {
  const auto all = [](const std::vector<std::int64_t>& list, std::size_t first, std::size_t stride,
                      std::int64_t least, std::int64_t most) {
    for (std::size_t index = first; index < list.size(); index += stride) {
      if (list[index] < least || list[index] > most) return false;
    }
    return list.size() % stride == 0;
  };
  const auto are_parts = [&](const std::vector<std::int64_t>& list) {
    return all(list, 0, 2, 0, ranks - 1) && all(list, 1, 2, 1, max_bytes);
  };
  const bool has_possible_lists =
      event.call == TracedCall::wait
          ? all(event.first_list, 0, 1, 1, requests) && all(event.second_list, 0, 3, 1, requests) &&
                all(event.second_list, 1, 3, TraceEvent::cancelled, ranks - 1)
      : event.call == TracedCall::communicator
          ? all(event.first_list, 0, 1, 0, ranks - 1)
          : are_parts(event.first_list) && are_parts(event.second_list);
  return has_possible_lists && is_within(event.computing_ns, longest_event_ns) &&
         is_within(event.core_wait_ns, event.computing_ns) &&
         is_within(event.call_ns, longest_event_ns) &&
         is_within(event.communicator, communicators - 1) && is_within(event.peer, ranks - 1) &&
         is_within(event.bytes, max_bytes) &&
         is_within(event.datatype, static_cast<int>(Datatype::float64)) &&
         is_within(event.op, static_cast<int>(Op::noncommutative));
}

RankPlaces places_on(const std::vector<Rank>& node_of, Rank nodes) {
  std::vector<Rank> filled(static_cast<std::size_t>(nodes));
  RankPlaces places;
  for (const Rank node : node_of) places.actor_of.push_back(filled[node]++);
  const Rank per_node = std::ranges::max(filled);
  if (std::int64_t{nodes} * per_node > max_ranks)
    throw Error("the ranks are spread too unevenly over the nodes");
  places.layout = {nodes * per_node, per_node};
  places.rank_of.assign(static_cast<std::size_t>(places.layout.ranks), -1);
  for (Rank rank = 0; rank < std::ssize(node_of); ++rank)
    places.rank_of[places.actor_of[rank] += node_of[rank] * per_node] = rank;
  return places;
}

}  // namespace

TraceIndex::TraceIndex(const Trace& whole) : trace(whole), ranks(whole.ranks.size()) {
  const auto count = static_cast<Rank>(ranks.size());
  members[0].resize(ranks.size());
  std::iota(members[0].begin(), members[0].end(), 0);
  for (Rank rank = 0; rank < count; ++rank) {
    Process& process = ranks[rank];
    TraceCursor cursor(trace, rank, true);
    for (std::int64_t requests = 0; cursor.event().call != TracedCall::finalize;) {
      const TraceEvent& event = cursor.next();
      if (!is_possible(event, count, std::ssize(process.communicators), requests))
        throw cursor.fault("this " + name_of_call(event.call) +
                           " has a value that no call can have");
      const auto us = [](std::int64_t ns) { return static_cast<double>(ns) / 1e3; };
      process.run_us += us(event.computing_ns + event.call_ns);
      process.computing_us += us(event.computing_ns);
      process.core_wait_us += us(event.core_wait_ns);
      all_commute &= static_cast<Op>(event.op) != Op::noncommutative;
      requests += event.has(TraceEvent::nonblocking) ? 1 : 0;
      if (event.call == TracedCall::unpriced) process.unpriced_us += us(event.call_ns);
      if (event.call == TracedCall::file) process.file_us += us(event.call_ns);
      if (event.call == TracedCall::communicator) {
        process.communicators.push_back(static_cast<std::uint64_t>(event.tag));
        if (!event.first_list.empty())
          members.try_emplace(process.communicators.back(), event.first_list.begin(),
                              event.first_list.end());
      }
      const std::vector<std::int64_t>& list = event.second_list;
      for (std::size_t at = 0; event.call == TracedCall::wait && at < list.size(); at += 3)
        process.resolved[requests - list[at]] = {list[at + 1], list[at + 2]};
    }
    events += cursor.number();
  }
}

double TraceIndex::most(double Process::*time_us) const {
  return (*std::ranges::max_element(ranks, {}, time_us)).*time_us;
}

double TraceIndex::mean(double Process::*time_us) const {
  double sum_us = 0;
  for (const Process& process : ranks) sum_us += process.*time_us;
  return sum_us / static_cast<double>(ranks.size());
}

RankPlaces places_as_traced(const Trace& trace) {
  std::map<std::string_view, Rank> numbers;
  std::vector<Rank> node_of;
  node_of.reserve(trace.ranks.size());
  for (const Trace::Process& rank : trace.ranks)
    node_of.push_back(numbers.try_emplace(rank.host, numbers.size()).first->second);
  return places_on(node_of, static_cast<Rank>(numbers.size()));
}

RankPlaces places_in(const Layout& layout) {
  std::vector<Rank> node_of(static_cast<std::size_t>(layout.ranks));
  for (Rank rank = 0; rank < layout.ranks; ++rank) node_of[rank] = layout.node_of(rank);
  return places_on(node_of, layout.nodes());
}

}  // namespace collcast
