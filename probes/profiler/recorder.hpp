#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>

#include "probes/profiler/arguments.hpp"
#include "probes/profiler/record/record.hpp"
#include "probes/profiler/tracer.hpp"

namespace collcast::profiler {

/// The calls of one MPI function that has no model. Each is a static that lives to the end.
struct Counter {
  explicit Counter(const char* function);

  void add(double seconds) {
    calls.fetch_add(1, std::memory_order_relaxed);
    time_ns.fetch_add(static_cast<std::int64_t>(seconds * 1e9), std::memory_order_relaxed);
  }

  static inline std::atomic<Counter*> first = nullptr;
  const char* name;
  std::atomic<std::int64_t> calls = 0;
  std::atomic<std::int64_t> time_ns = 0;
  std::atomic<bool> commutes = true;
  Counter* next = nullptr;
};

/// One process's record of its collectives, from MPI_Init to MPI_Finalize. Any thread may use it.
/// It makes no MPI call that involves another rank, so it can make none wait.
class Recorder {
 public:
  /// Null outside that time, when no profile was asked for, and under an MPI that we do not know.
  static inline std::atomic<Recorder*> active = nullptr;

  static void start() noexcept;
  static void finish();

  /// False for a call between two groups, which has no model.
  bool record(Word communicator, const std::function<Described(int rank, int size)>& describe,
              double entered_s, double left_s);

  /// Every rank of `parent` has just made a communicator from it, which on some may be null.
  void note_creation(Word parent, Word child);

  const ProgramMpi& mpi;
  const std::unique_ptr<Tracer> tracer;  ///< Null unless a trace was asked for.

 private:
  struct Communicator {
    /// Threads may use several communicators of the same ranks at once, in any order. Those that
    /// were made one after another get different lanes, and calls are numbered within a lane.
    std::uint64_t lane = 0;
    std::uint64_t children = 0;
    bool is_located = false;
    bool is_between_groups = false;
    int rank = 0;
    int size = 0;
    std::optional<std::uint16_t> group;  ///< In `groups_`, unless that was full.
  };

  Recorder(const ProgramMpi& library, int file, bool measures_waits);

  Communicator& communicator_of(Word handle);
  void locate(Word handle, Communicator& communicator);
  /// Of a call that is the same on all its ranks; nothing once there are too many kinds to count.
  std::optional<Stamp> identify(const Communicator& communicator, const CallKind& kind);
  void keep_writing(const std::stop_token& stop, int file);
  void write(RecordPart& part, bool has_finished);

  bool measures_waits_;
  int key_;
  RankFacts facts_;

  std::mutex lock_;  ///< Of all below. It is never held during a call of MPI or of the system.
  std::vector<MemberRow> groups_;
  std::unordered_map<std::uint64_t, std::uint16_t> group_of_members_;
  std::unordered_map<std::uint64_t, std::uint64_t> calls_so_far_;
  std::set<Collective> mixed_;
  Tally tally_;
  std::vector<Stamp> new_stamps_;
  std::size_t stamps_ = 0;

  std::jthread writer_;
};

}  // namespace collcast::profiler
