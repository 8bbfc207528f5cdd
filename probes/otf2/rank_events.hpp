#pragma once

#include <optional>
#include <set>

#include "models/trace_event.hpp"
#include "probes/otf2/definitions.hpp"

namespace collcast::otf2 {

struct Message {
  std::uint32_t peer = 0;
  OTF2_CommRef communicator = 0;
  std::uint32_t tag = 0;
  std::uint64_t bytes = 0;
};

struct CollectiveRecord {
  OTF2_CollectiveOp operation = 0;
  OTF2_CommRef communicator = 0;
  std::uint32_t root = 0;
  std::uint64_t sent_bytes = 0;
  std::uint64_t received_bytes = 0;
};

/// Turns one rank's records into events. An MPI call is a region, with its records inside it.
class RankEvents {
 public:
  using RequestId = std::optional<std::uint64_t>;  ///< None in a blocking call.

  /// `listed` has the communicators whose members some rank's events already give.
  RankEvents(Definitions& definitions, std::int64_t rank, std::set<OTF2_CommRef>& listed)
      : definitions_(definitions), rank_(rank), listed_(listed) {}

  void enter(OTF2_TimeStamp time, OTF2_RegionRef region);
  void leave(OTF2_TimeStamp time, OTF2_RegionRef region);
  void send(const Message& message, RequestId id);
  /// A receive or a collective starts. Only its completion says which it was.
  void start(RequestId id);
  void receive(const Message& message, RequestId id);
  void collective(const CollectiveRecord& record, RequestId id);
  void complete(std::uint64_t id);
  void cancel(std::uint64_t id);

  /// In the stored form. They lack `finalize` if the rank never reached it.
  [[nodiscard]] std::string blocks() const;

 private:
  struct Request {
    std::size_t event = 0;
    std::int64_t number = 0;
    bool is_among_neighbours = false;
  };

  /// Notes that the present call waits for a request, and gives the event that made it.
  TraceEvent& finish(RequestId id);
  void describe(TraceEvent& event, TracedCall call, const Message& message);
  /// The rank's own number for it, and its members. Nothing if it cannot be replayed.
  std::optional<std::pair<std::int64_t, const std::vector<std::int64_t>*>> use(
      OTF2_CommRef communicator);
  [[nodiscard]] std::int64_t ns_between(OTF2_TimeStamp from, OTF2_TimeStamp to) const;

  Definitions& definitions_;
  std::int64_t rank_;
  std::vector<std::int64_t> alone_ = {rank_};
  std::set<OTF2_CommRef>& listed_;
  std::map<OTF2_CommRef, std::int64_t> numbers_;
  std::vector<TraceEvent> communicators_;
  std::vector<TraceEvent> events_;
  std::map<RequestId, Request> open_;
  std::int64_t requests_ = 0;
  std::optional<OTF2_TimeStamp> computing_since_;

  // Of the call that the rank is in.
  std::optional<OTF2_RegionRef> region_;
  std::string name_;
  OTF2_TimeStamp entered_ = 0;
  std::size_t first_event_ = 0;
  std::vector<std::int64_t> awaited_;
  bool is_unpriced_ = false;
};

}  // namespace collcast::otf2
