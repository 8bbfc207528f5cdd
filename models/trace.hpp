#pragma once

#include "models/trace_event.hpp"

namespace collcast {

/// Every MPI call of one run, from MPI_Init to MPI_Finalize. The events stay in their stored form,
/// about ten bytes each, and are read as they are needed.
struct Trace {
  struct Process {
    std::string host;
    std::string blocks;
  };
  std::string source;
  std::string library;
  std::vector<Process> ranks;
};

/// Reads one rank's events in order.
class TraceCursor {
 public:
  /// With `checks`, it verifies each block's checksum.
  TraceCursor(const Trace& trace, Rank rank, bool checks = false)
      : trace_(&trace), rank_(rank), checks_(checks), blocks_(trace.ranks[rank].blocks) {}

  /// Throws if there is none, so stop at `finalize`.
  const TraceEvent& next();
  [[nodiscard]] const TraceEvent& event() const { return event_; }
  /// Of the latest event, from 1.
  [[nodiscard]] std::int64_t number() const { return number_; }
  /// An error that names the file, the rank and the latest event.
  [[nodiscard]] InputError fault(const std::string& cause) const;

 private:
  const Trace* trace_;
  Rank rank_;
  bool checks_;
  std::string_view blocks_;
  std::string_view block_;
  std::int64_t number_ = 0;
  TraceEvent event_;
};

}  // namespace collcast
