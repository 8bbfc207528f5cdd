#include "probes/otf2/rank_events.hpp"

#include <algorithm>
#include <utility>

namespace collcast::otf2 {
namespace {

/// A request that stands for nothing, like a receive that was cancelled.
TraceEvent empty_request() {
  return {.call = TracedCall::receive, .flags = TraceEvent::nonblocking | TraceEvent::wildcard};
}

/// The call and one rank's block. Score-P counts the bytes of all pairs of ranks, and leaves out a
/// rank's own if the call is in place. For uneven sizes that sum is not enough.
std::optional<std::pair<TracedCall, std::uint64_t>> call_in(const CollectiveRecord& record,
                                                            std::uint64_t ranks, bool is_root) {
  using enum TracedCall;
  const std::uint64_t others = std::max<std::uint64_t>(1, ranks - 1);
  const std::uint64_t sent = record.sent_bytes;
  const std::uint64_t received = record.received_bytes;
  const std::uint64_t each = received / (received % ranks == 0 ? ranks : others);
  const std::uint64_t to_root = is_root && sent == 0 ? received / others : sent;
  switch (record.operation) {
    case OTF2_COLLECTIVE_OP_BARRIER:
      return {{barrier, 0}};
    case OTF2_COLLECTIVE_OP_BCAST:
      return {{bcast, received}};
    case OTF2_COLLECTIVE_OP_REDUCE:
      return {{reduce, to_root}};
    case OTF2_COLLECTIVE_OP_GATHER:
      return {{gather, to_root}};
    case OTF2_COLLECTIVE_OP_SCATTER:
      return {{scatter, is_root && received == 0 ? sent / others : received}};
    case OTF2_COLLECTIVE_OP_ALLREDUCE:
      return {{allreduce, each}};
    case OTF2_COLLECTIVE_OP_ALLGATHER:
      return {{allgather, each}};
    case OTF2_COLLECTIVE_OP_ALLTOALL:
      return {{alltoall, each}};
    case OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK:
      return {{reduce_scatter, each}};
    default:
      return std::nullopt;
  }
}

/// What a call is that has no records. Nothing if it is local, and so counts as computing.
std::optional<TracedCall> call_named(std::string_view name) {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts,
                               [&](std::string_view each) { return name.starts_with(each); });
  };
  if (name == "MPI_Finalize") return TracedCall::finalize;
  if (name.starts_with("MPI_File_")) return TracedCall::file;
  if (starts_with_any(
          {"MPI_Test", "MPI_Wait", "MPI_Iprobe", "MPI_Improbe", "MPI_Probe", "MPI_Mprobe"}))
    return TracedCall::poll;
  if (name == "MPI_Get" ||
      starts_with_any({"MPI_Win_", "MPI_Put", "MPI_Rput", "MPI_Rget", "MPI_Accumulate",
                       "MPI_Raccumulate", "MPI_Get_accumulate", "MPI_Fetch", "MPI_Compare_and"}))
    return TracedCall::unpriced;
  return std::nullopt;
}

}  // namespace

std::int64_t RankEvents::ns_between(OTF2_TimeStamp from, OTF2_TimeStamp to) const {
  const double ns = static_cast<double>(to - std::min(from, to)) * 1e9 /
                    static_cast<double>(definitions_.ticks_per_s);
  return static_cast<std::int64_t>(std::min(ns, 1e18));
}

void RankEvents::enter(OTF2_TimeStamp time, OTF2_RegionRef region) {
  if (!computing_since_) computing_since_ = time;
  const std::string& name = definitions_.strings[definitions_.region_names[region]];
  if (region_ || !name.starts_with("MPI_")) return;
  region_ = region;
  name_ = name;
  entered_ = time;
  first_event_ = events_.size();
}

void RankEvents::leave(OTF2_TimeStamp time, OTF2_RegionRef region) {
  if (region_ != region) return;
  region_.reset();
  if (name_ == "MPI_Init" || name_ == "MPI_Init_thread") computing_since_ = time;
  if (!awaited_.empty()) {
    for (std::int64_t& number : awaited_) number = requests_ - number;
    events_.push_back({.call = TracedCall::wait, .first_list = std::exchange(awaited_, {})});
  }
  if (std::exchange(is_unpriced_, false)) events_.push_back({.call = TracedCall::unpriced});
  if (events_.size() == first_event_) {
    const std::optional<TracedCall> call = call_named(name_);
    if (!call) return;
    events_.push_back({.call = *call});
  }
  events_[first_event_].computing_ns = ns_between(computing_since_.value_or(entered_), entered_);
  if (events_.back().call != TracedCall::finalize)
    events_.back().call_ns = ns_between(entered_, time);
  computing_since_ = time;
}

std::optional<std::pair<std::int64_t, const std::vector<std::int64_t>*>> RankEvents::use(
    OTF2_CommRef communicator) {
  const Definitions::Group* const group = definitions_.group_of(communicator);
  if (group == nullptr) return std::nullopt;
  const bool is_self = group->type == OTF2_GROUP_TYPE_COMM_SELF;
  const std::vector<std::int64_t>* const members = is_self ? &alone_ : &group->members;
  if (members->empty()) return std::nullopt;
  const auto [place, is_new] = numbers_.try_emplace(communicator, std::ssize(numbers_) + 1);
  if (is_new) {
    const std::int64_t name = 1 + std::int64_t{communicator} + (is_self ? (rank_ + 1) << 33 : 0);
    communicators_.push_back({.call = TracedCall::communicator, .tag = name});
    if (is_self || listed_.insert(communicator).second) communicators_.back().first_list = *members;
  }
  return {{place->second, members}};
}

void RankEvents::start(RequestId id) {
  open_[id] = {events_.size(), requests_++, name_.starts_with("MPI_Ineighbor")};
  events_.push_back(empty_request());
}

TraceEvent& RankEvents::finish(RequestId id) {
  if (!open_.contains(id)) start(id);
  const Request request = open_.extract(id).mapped();
  awaited_.push_back(request.number);
  return events_[request.event];
}

void RankEvents::describe(TraceEvent& event, TracedCall call, const Message& message) {
  const auto used = use(message.communicator);
  if (!used) {
    is_unpriced_ = true;
    return;
  }
  const auto& [number, members] = *used;
  event.call = call;
  event.flags = TraceEvent::nonblocking;
  event.communicator = number;
  // A peer that is no member is kept as an impossible one, for the replay to report.
  event.peer = definitions_.group_of(message.communicator)->has_world_ranks ? message.peer
               : message.peer < members->size() ? (*members)[message.peer]
                                                : -1;
  event.tag = message.tag;
  event.bytes = static_cast<std::int64_t>(message.bytes);
}

void RankEvents::send(const Message& message, RequestId id) {
  start(id);
  TraceEvent& event = id ? events_.back() : finish(id);
  describe(event, TracedCall::send, message);
  if (name_ == "MPI_Ssend" || name_ == "MPI_Issend") event.flags |= TraceEvent::synchronous;
  if (name_ == "MPI_Bsend" || name_ == "MPI_Ibsend") event.flags |= TraceEvent::buffered;
}

void RankEvents::receive(const Message& message, RequestId id) {
  describe(finish(id), TracedCall::receive, message);
}

void RankEvents::collective(const CollectiveRecord& record, RequestId id) {
  const auto used = use(record.communicator);
  const bool is_among_neighbours =
      name_.starts_with("MPI_Neighbor") || (open_.contains(id) && open_.at(id).is_among_neighbours);
  std::optional<std::pair<TracedCall, std::uint64_t>> call;
  std::int64_t root = 0;
  if (used && !is_among_neighbours) {
    const std::vector<std::int64_t>& members = *used->second;
    root = definitions_.group_of(record.communicator)->has_world_ranks
               ? std::ranges::find(members, record.root) - members.begin()
               : record.root;
    const bool has_root = root < std::ssize(members);
    call = call_in(record, members.size(), has_root && members[root] == rank_);
    if (!has_root) root = 0;
  }
  if (!used || !call) {
    if (id) finish(id);
    is_unpriced_ = true;
    return;
  }
  TraceEvent& event = id ? finish(id) : events_.emplace_back();
  event.call = call->first;
  event.flags = id ? TraceEvent::nonblocking : 0;
  event.communicator = used->first;
  event.peer = root;
  event.bytes = static_cast<std::int64_t>(call->second);
  event.datatype = static_cast<std::int64_t>(Datatype::float64);
}

void RankEvents::complete(std::uint64_t id) { finish(id); }

void RankEvents::cancel(std::uint64_t id) {
  TraceEvent& event = finish(id);
  event.call = TracedCall::receive;
  event.flags = empty_request().flags;
}

std::string RankEvents::blocks() const {
  std::string content;
  std::string blocks;
  for (const std::vector<TraceEvent>* const part : {&communicators_, &events_}) {
    for (const TraceEvent& event : *part) append_event(content, event);
  }
  append_block(blocks, content);
  return blocks;
}

}  // namespace collcast::otf2
