#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "models/trace_event.hpp"
#include "probes/profiler/program_mpi.hpp"

namespace collcast::profiler {

/// When a call began and ended.
struct CallTimes {
  double entered_s = 0;
  double left_s = 0;
  std::int64_t core_wait_ns = 0;  ///< Since the call before.
};

/// Writes one process's events to its own file as they come. It sends no messages, and keeps only
/// one block of events and the requests that are open.
class Tracer {
 public:
  struct Communicator {
    std::int64_t number = 0;
    bool is_traced = true;  ///< False if it reaches into another job.
    bool joins_two_groups = false;
    std::vector<int> peers;  ///< Their ranks in the world; empty for the world itself.

    [[nodiscard]] int in_world(int peer) const { return peers.empty() ? peer : peers.at(peer); }
  };
  using SharedCommunicator = std::shared_ptr<const Communicator>;

  /// An event, with what its request will need. One with no communicator sends nothing.
  struct Pending {
    TraceEvent event;
    SharedCommunicator communicator;
  };

  Tracer(const ProgramMpi& library, const std::string& folder);

  /// Call this just before the library's function. The rest are for after it, inside `Turn`.
  CallTimes enter();

  /// Gives one thread the tracer for the events of one call. The first of them takes its times.
  class Turn {
   public:
    Turn(Tracer& tracer, const CallTimes& times);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Tracer& tracer_;
    std::scoped_lock<std::mutex> lock_;
  };

  void add(TraceEvent event);
  /// For a call that completed nothing. Such calls in a row become one event.
  void add_poll();
  void finish();

  SharedCommunicator communicator_of(Word handle);
  /// For MPI_Comm_idup, whose communicator cannot be asked anything yet.
  void expect_copy(Word original, Word copy);

  /// Adds the event of a non-blocking call, whose request, or matched message, is `handle`.
  void open(Word handle, Pending call);
  /// Keeps the call of a persistent request for each `start`.
  void remember(Word handle, Pending call);
  void start(Word handle);
  /// A matched message becomes the request that receives it.
  void rename(Word message, Word request);
  void forget(Word handle);
  void note_cancel(Word handle);
  /// Notes in `wait` that a request ended, with element `index` of `statuses`.
  void close(Word handle, Word statuses, int index, TraceEvent& wait);

  const ProgramMpi& mpi;

 private:
  struct OpenRequest {
    std::optional<std::int64_t> number;  ///< Nothing if it sends nothing.
    SharedCommunicator wildcard_of;
    bool may_be_cancelled = false;
  };

  SharedCommunicator define(Word handle);
  void flush();

  int file_;
  int key_;
  std::atomic<double> latest_call_s_;

  std::mutex lock_;  ///< Of all below.
  std::string block_;
  std::optional<CallTimes> times_;  ///< Of this turn, until an event takes them.
  double written_up_to_s_;
  TraceEvent polls_;  ///< Not yet written.
  bool is_polling_ = false;
  SharedCommunicator world_ = std::make_shared<const Communicator>();
  std::int64_t communicators_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> made_of_members_;
  std::unordered_map<Word, SharedCommunicator> expected_copies_;
  std::int64_t requests_ = 0;
  /// Libraries give one handle to all requests that are complete from the start.
  std::multimap<Word, OpenRequest> open_;
  std::unordered_map<Word, Pending> persistent_;
};

}  // namespace collcast::profiler
