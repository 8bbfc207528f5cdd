#pragma once

#include "advice/applications/replay/expansion.hpp"

namespace collcast {

/// Told of each call of a replay, and of the computing before it.
using CallObserver = std::function<void(Rank rank, TracedCall call, double computing_from_us,
                                        double entered_us, double left_us)>;

/// Feeds a trace to the engine, event by event.
class TraceSource : public RunSource {
 public:
  TraceSource(const TraceIndex& index, const ReplayConditions& conditions,
              CallObserver observer = nullptr);

  bool next(Rank actor, double now_us, RankCall& call) override;
  [[nodiscard]] std::int64_t position(Rank actor) const override;
  [[nodiscard]] Error never_ends(Rank actor, std::int64_t position, Rank peer,
                                 bool sends) const override;

  /// Once the run has ended: throws if some rank never made a collective call that others did.
  void require_whole_collectives() const;
  [[nodiscard]] const std::set<TracedCall>& replaced_calls() const { return expander_.replaced; }

 private:
  struct OpenRequest {
    std::uint32_t handle = 0;
    Rank source = nobody;  ///< Of a receive.
  };
  struct Process {
    TraceCursor cursor;
    std::int64_t requests = 0;
    std::unordered_map<std::int64_t, OpenRequest> open;
    std::vector<std::uint32_t> spare_handles;
    std::unordered_map<Rank, int> receives_from;  ///< Those that are open.
    double began_us = 0;                          ///< The computing before its latest event.
    double computing_us = 0;
  };
  /// One call of a collective, from when its first rank comes until its last has.
  struct Instance {
    TraceEvent first;
    Rank first_rank = 0;
    std::int64_t first_position = 0;
    std::shared_ptr<const Expander::Routines> routines;
    Rank missing = 0;
  };
  struct Group {
    Team team;
    std::unordered_map<Rank, Rank> member_of;
    std::vector<std::int64_t> calls_made;  ///< By member.
    std::map<std::int64_t, Instance> instances;
  };

  std::uint32_t open_request(Process& process, Rank source);
  void add_message(Rank rank, const TraceEvent& event, RankCall& call);
  void add_wait(Process& process, const TraceEvent& event, RankCall& call);
  void add_collective(Rank rank, const TraceEvent& event, RankCall& call);
  Group& group_of(Rank rank, const TraceEvent& event);
  [[nodiscard]] InputError fault_at(Rank rank, std::int64_t position,
                                    const std::string& cause) const;

  const TraceIndex& index_;
  const ReplayConditions& conditions_;
  CallObserver observer_;
  Expander expander_;
  std::vector<Process> processes_;
  std::map<std::uint64_t, Group> groups_;
};

}  // namespace collcast
