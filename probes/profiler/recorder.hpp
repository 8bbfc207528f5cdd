#pragma once

#include <mpi.h>

#include <atomic>
#include <list>
#include <mutex>

#include "probes/profiler/arrivals.hpp"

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
class Recorder {
 public:
  /// Null outside that time, and when no profile was asked for.
  static inline std::atomic<Recorder*> active = nullptr;

  /// Both are collective on all ranks. `finish` writes the profile.
  static void start();
  static void finish();

  /// False for a call between two groups, which has no model.
  bool record(MPI_Comm ranks, const std::function<CallKind(int rank, int size)>& describe,
              double entered_s, double left_s);

  /// Settles a communicator that is to be freed. False if its other ranks have not come to that
  /// within `patience_s`; the recorder then frees it later.
  bool release(MPI_Comm ranks, double patience_s);

 private:
  struct Group {
    MPI_Comm handle = MPI_COMM_NULL;
    int rank = 0;
    int size = 0;
    Rank ranks_per_node = 1;
    Placement placement = Placement::block;
    bool is_between_groups = false;
    bool shares_clock = true;
    std::optional<CommonClock> clock;  ///< Until it has its own, the job's is used.
    Arrivals arrivals;
    std::list<Group>::iterator place;
  };
  struct Seat {
    std::uint64_t node;
    std::uint64_t clock;
  };

  explicit Recorder(std::string path);

  static int forget(MPI_Comm ranks, int key, void* group, void* recorder);
  Group* find(MPI_Comm ranks) const;
  Group& group_of(MPI_Comm ranks);
  void locate(Group& group) const;
  CommonClock clock_of(const Group& group);
  void keep_clock_aligned(Group& group);
  void drain(Group& group);
  void free_the_settled();
  void settle_all();

  std::string path_;
  bool measures_waits_;
  int key_ = MPI_KEYVAL_INVALID;
  MPI_Comm world_ = MPI_COMM_NULL;
  std::vector<Seat> seats_;

  std::mutex lock_;  ///< Of all below. It is never held during communication.
  std::list<Group> groups_;
  std::vector<Group*> unfreed_;
  CommonClock job_clock_;
  Tally tally_;
  double impossible_s_ = 0;
};

}  // namespace collcast::profiler
