#include "advice/applications/replay/trace_source.hpp"

#include <fmt/format.h>

#include "collectives/forecast/parallel.hpp"
#include "models/checksum.hpp"

namespace collcast {
namespace {

using Verb = Instruction::Verb;

/// A blocking call is a request with this handle, and a wait for it.
constexpr std::uint32_t blocking_handle = 0;

std::string in_words(const TraceEvent& event) {
  std::string words =
      (event.has(TraceEvent::nonblocking) ? "non-blocking " : "") + name_of_call(event.call);
  if (event.bytes > 0) words += " of " + format_bytes(event.bytes);
  return is_collective(event.call) && event.peer != 0
             ? fmt::format("{} with root {}", words, event.peer)
             : words;
}

}  // namespace

TraceSource::TraceSource(const TraceIndex& index, const ReplayConditions& conditions,
                         CallObserver observer)
    : index_(index),
      conditions_(conditions),
      observer_(std::move(observer)),
      expander_(conditions) {
  for (Rank rank = 0; rank < std::ssize(index.ranks); ++rank)
    processes_.push_back({TraceCursor(index.trace, rank)});
}

bool TraceSource::next(Rank actor, double now_us, RankCall& call) {
  const Rank rank = conditions_.places.rank_of[actor];
  if (rank < 0) return false;
  Process& process = processes_[rank];
  const TracedCall before = process.cursor.event().call;
  if (observer_ && process.cursor.number() > 0)
    observer_(rank, before, process.began_us, process.began_us + process.computing_us, now_us);
  if (before == TracedCall::finalize) return false;
  throw_if_stopped();
  const TraceEvent& event = process.cursor.next();
  process.began_us = now_us;
  process.computing_us = static_cast<double>(event.computing_ns - event.core_wait_ns) / 1e3;
  if (process.computing_us > 0)
    call.instructions.push_back({.verb = Verb::compute, .time_us = process.computing_us});
  if (is_collective(event.call)) {
    add_collective(rank, event, call);
  } else if (event.call == TracedCall::send || event.call == TracedCall::receive) {
    add_message(rank, event, call);
  } else if (event.call == TracedCall::wait) {
    add_wait(process, event, call);
  } else if (event.call == TracedCall::poll) {
    call.instructions.push_back({.verb = Verb::poll});
  } else if (event.call == TracedCall::unpriced || event.call == TracedCall::file) {
    const double scale = event.call == TracedCall::file ? 1 : conditions_.unpriced_scale;
    call.instructions.push_back({.verb = Verb::poll});
    call.instructions.push_back(
        {.verb = Verb::unpriced, .time_us = scale * static_cast<double>(event.call_ns) / 1e3});
  }
  process.requests += event.has(TraceEvent::nonblocking) ? 1 : 0;
  return true;
}

std::uint32_t TraceSource::open_request(Process& process, Rank source) {
  if (!process.cursor.event().has(TraceEvent::nonblocking)) return blocking_handle;
  if (process.spare_handles.empty())
    process.spare_handles.push_back(static_cast<std::uint32_t>(process.open.size() + 1));
  const std::uint32_t handle = process.spare_handles.back();
  process.spare_handles.pop_back();
  process.open[process.requests] = {handle, source};
  if (source != nobody) ++process.receives_from[source];
  return handle;
}

void TraceSource::add_message(Rank rank, const TraceEvent& event, RankCall& call) {
  Process& process = processes_[rank];
  const TraceIndex::Process& known = index_.ranks[rank];
  TraceIndex::Envelope envelope{
      event.has(TraceEvent::wildcard) ? TraceEvent::cancelled : event.peer, event.tag};
  if (const auto resolved = known.resolved.find(process.requests);
      resolved != known.resolved.end() && event.has(TraceEvent::nonblocking))
    envelope = resolved->second;
  if (envelope.source == TraceEvent::cancelled) return;
  const bool sends = event.call == TracedCall::send;
  const auto peer = static_cast<Rank>(envelope.source);
  using Mode = Instruction::Mode;
  const Duplex duplex = process.receives_from.contains(peer) ? Duplex::swap
                        : process.receives_from.empty()      ? Duplex::one_way
                                                             : Duplex::two_way;
  call.instructions.push_back({.verb = sends ? Verb::send : Verb::receive,
                               .mode = event.has(TraceEvent::synchronous) ? Mode::synchronous
                                       : event.has(TraceEvent::buffered)  ? Mode::buffered
                                                                          : Mode::standard,
                               .duplex = duplex,
                               .peer = conditions_.places.actor_of[peer],
                               .handle = open_request(process, sends ? nobody : peer),
                               .channel = mix(known.communicators[event.communicator],
                                              2 * static_cast<std::uint64_t>(envelope.tag)),
                               .bytes = event.bytes});
  if (!event.has(TraceEvent::nonblocking))
    call.instructions.push_back({.verb = Verb::wait, .handle = blocking_handle});
}

void TraceSource::add_wait(Process& process, const TraceEvent& event, RankCall& call) {
  for (const std::int64_t age : event.first_list) {
    const auto request = process.open.extract(process.requests - age);
    if (!request) continue;
    const auto [handle, source] = request.mapped();
    call.instructions.push_back({.verb = Verb::wait, .handle = handle});
    process.spare_handles.push_back(handle);
    if (source != nobody && --process.receives_from[source] == 0)
      process.receives_from.erase(source);
  }
}

TraceSource::Group& TraceSource::group_of(Rank rank, const TraceEvent& event) {
  const std::uint64_t name = index_.ranks[rank].communicators[event.communicator];
  const auto [place, is_new] = groups_.try_emplace(name);
  Group& group = place->second;
  if (const auto members = index_.members.find(name); is_new && members != index_.members.end()) {
    group.team = expander_.team_of(name, members->second);
    for (const Rank member : members->second)
      group.member_of.emplace(member, static_cast<Rank>(group.member_of.size()));
    group.calls_made.resize(members->second.size());
  }
  if (!group.member_of.contains(rank))
    throw processes_[rank].cursor.fault("the other ranks do not know the communicator of this " +
                                        in_words(event));
  return group;
}

void TraceSource::add_collective(Rank rank, const TraceEvent& event, RankCall& call) {
  Process& process = processes_[rank];
  Group& group = group_of(rank, event);
  const Rank member = group.member_of.at(rank);
  const Rank members = group.team.layout.ranks;
  const std::int64_t turn = group.calls_made[member]++;
  const auto [place, is_first] = group.instances.try_emplace(turn);
  Instance& instance = place->second;
  if (is_first)
    instance = {
        {.call = event.call, .flags = event.flags, .peer = event.peer, .bytes = event.bytes},
        rank,
        process.cursor.number(),
        nullptr,
        members};
  const auto essence = [](const TraceEvent& each) {
    return std::tuple(each.call, each.has(TraceEvent::nonblocking), each.peer, each.bytes);
  };
  if (essence(event) != essence(instance.first)) {
    throw process.cursor.fault(
        fmt::format("this {} does not match event {} of rank {}, which is a {}", in_words(event),
                    instance.first_position, instance.first_rank, in_words(instance.first)));
  }
  try {
    if (!is_regular_collective(event.call) && event.call != TracedCall::new_communicator) {
      call.launches.push_back(
          {group.team.actors[member], expander_.expand_uneven(group.team, member, event)});
    } else {
      if (is_first) instance.routines = expander_.expand(group.team, event);
      call.launches.push_back((*instance.routines)[member]);
      if (is_first)
        call.launches.insert(call.launches.end(), instance.routines->begin() + members,
                             instance.routines->end());
    }
  } catch (const Error& error) {
    throw process.cursor.fault(
        fmt::format("this {} cannot be replayed: {}", in_words(event), error.what()));
  }
  if (--instance.missing == 0) group.instances.erase(place);
  const std::uint32_t handle = open_request(process, nobody);
  for (Rank launch = 0; launch < std::ssize(call.launches); ++launch) {
    call.launches[launch].channel = mix(group.team.name, 2 * static_cast<std::uint64_t>(turn) + 1);
    call.instructions.push_back({.verb = Verb::launch, .peer = launch, .handle = handle});
  }
  call.instructions.push_back(
      {.verb = event.has(TraceEvent::nonblocking) ? Verb::poll : Verb::wait, .handle = handle});
}

std::int64_t TraceSource::position(Rank actor) const {
  return processes_[conditions_.places.rank_of[actor]].cursor.number();
}

InputError TraceSource::fault_at(Rank rank, std::int64_t position, const std::string& cause) const {
  TraceCursor cursor(index_.trace, rank);
  while (cursor.number() < position) cursor.next();
  return cursor.fault("this " + in_words(cursor.event()) + " " + cause);
}

Error TraceSource::never_ends(Rank actor, std::int64_t position, Rank peer, bool sends) const {
  const std::vector<Rank>& rank_of = conditions_.places.rank_of;
  const std::string other = peer == nobody || peer >= std::ssize(rank_of)
                                ? "the others"
                                : fmt::format("rank {}", rank_of[peer]);
  const std::string cause = sends ? "sends " + other + " a message that is never received"
                                  : "waits for a message from " + other + " that never comes";
  return Error(
      fault_at(rank_of[actor], position, cause + ", so the ranks' events do not match up").what());
}

void TraceSource::require_whole_collectives() const {
  for (const auto& [name, group] : groups_) {
    if (group.instances.empty()) continue;
    const Instance& instance = group.instances.begin()->second;
    throw fault_at(instance.first_rank, instance.first_position,
                   fmt::format("is never joined by {} of its ranks", instance.missing));
  }
}

}  // namespace collcast
