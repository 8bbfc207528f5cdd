#pragma once

#include <atomic>
#include <bitset>
#include <functional>
#include <mutex>

#include "probes/profiler/steering/controls.hpp"
#include "probes/profiler/steering/steered_call.hpp"
#include "probes/profiler/steering/team.hpp"

namespace collcast::profiler {

/// Carries out a plan, from the end of MPI_Init until MPI_Finalize has run the program's callbacks.
class Steering {
 public:
  /// Null outside that time, and without a plan.
  static inline std::atomic<Steering*> active = nullptr;
  static void start();

  using LibraryCall = std::function<int()>;

  /// False where a call can go straight to the library.
  [[nodiscard]] bool watches(PlannedCall call) const {
    return watched_[Team::index_of(call)] && !is_inside_;
  }
  int carry_out(PlannedCall what, Signature signature, const CollectiveArguments& arguments,
                const LibraryCall& library);

 private:
  explicit Steering(Agreement agreed);

  Team& team_of(Word communicator);
  int serve(Team& team, const SteeredCall& call, const PlanRule& rule, CallOutcomes& outcome,
            const LibraryCall& library);
  int steer(const Team& team, const SteeredCall& call, const Choice& choice, CallOutcomes& outcome,
            const LibraryCall& library) const;
  void count(const Team& team, const SteeredCall& call, CallOutcomes outcome);
  void finish();

  /// Another tool, or the library itself, may bring a call back to us under its other name.
  static inline thread_local bool is_inside_ = false;

  Agreement agreed_;
  const Channel& channel_ = agreed_.channel;
  const ProgramMpi& mpi_ = channel_.mpi;
  std::optional<Controls> controls_;
  std::bitset<Team::kinds_of_call> watched_;
  int key_;
  std::mutex outcomes_lock_;
  std::map<decltype(CallOutcomes{}.key()), CallOutcomes> outcomes_;
};

/// Makes a collective call: as the plan says if there is one, or else by `next`.
template <Signature signature, bool is_nonblocking = false>
int steered(const auto& next, auto... words) {
  if constexpr (constexpr std::optional<PlannedCall> call =
                    planned_call_of(signature, is_nonblocking);
                call) {
    if (Steering* const steering = Steering::active.load(std::memory_order_acquire);
        steering != nullptr && steering->watches(*call)) {
      const std::array<Word, sizeof...(words)> all = {words...};
      const auto library = [&] { return next(words...); };
      return steering->carry_out(
          *call, signature,
          {std::span(all).first(all.size() - (is_nonblocking ? 1 : 0)), next.has_large_counts},
          std::cref(library));
    }
  }
  return next(words...);
}

}  // namespace collcast::profiler
