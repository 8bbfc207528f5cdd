#pragma once

#include <atomic>
#include <bitset>
#include <functional>
#include <mutex>

#include "probes/profiler/interposition.hpp"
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
  /// Calls that are known to have no rule. It spares the shortest ones all other work.
  struct Gap {
    Word communicator;
    std::uint64_t as_of;
    Word datatype;  ///< 0: any. Otherwise a named one, whose handle never comes back as another's.
    Elements first_count;
    Elements last_count;
  };
  [[nodiscard]] bool is_in(const Gap& gap, Word communicator, Word datatype, Elements count) const {
    return gap.communicator == mpi_.handle(communicator) &&
           gap.as_of == freed_teams_.load(std::memory_order_acquire) &&
           (gap.datatype == 0 || (gap.datatype == mpi_.handle(datatype) &&
                                  count >= gap.first_count && count <= gap.last_count));
  }
  /// If the call has no rule, it notes the `gap` that it lies in.
  int carry_out(PlannedCall what, Signature signature, const CollectiveArguments& arguments,
                const LibraryCall& library, Gap& gap);

 private:
  explicit Steering(Agreement agreed);

  Team& team_of(Word communicator);
  int serve(Team& team, const SteeredCall& call, const PlanRule& rule, CallOutcomes& outcome,
            const LibraryCall& library);
  int steer(const Team& team, const SteeredCall& call, const Choice& choice, CallOutcomes& outcome,
            const LibraryCall& library) const;
  void count(const Team& team, const SteeredCall& call, CallOutcomes outcome);
  [[nodiscard]] Gap gap_around(const SteeredCall& call,
                               const std::vector<const PlanRule*>& rules) const;
  void finish();

  /// Another tool, or the library itself, may bring a call back to us under its other name.
  static inline thread_local bool is_inside_ = false;
  /// It changes whenever a communicator is freed, whose handle may then come back as another's.
  static inline std::atomic<std::uint64_t> freed_teams_ = 1;

  Agreement agreed_;
  const Channel& channel_ = agreed_.channel;
  const ProgramMpi& mpi_ = channel_.mpi;
  std::optional<Controls> controls_;
  std::bitset<Team::kinds_of_call> watched_;
  int key_;
  std::mutex outcomes_lock_;
  std::map<decltype(CallOutcomes{}.key()), CallOutcomes> outcomes_;
};

template <Signature signature, bool is_nonblocking>
inline thread_local Steering::Gap latest_gap{};

/// True if the call is known to go straight to the library. It is all that the shortest calls pay.
template <Signature signature, bool is_nonblocking, bool has_large_counts>
[[gnu::always_inline]] inline bool is_passed_on(auto... words) {
  constexpr std::optional<PlannedCall> call = planned_call_of(signature, is_nonblocking);
  const Steering* const steering = Steering::active.load(std::memory_order_acquire);
  if (!call || steering == nullptr || !steering->watches(*call)) return true;
  const std::array<Word, sizeof...(words)> all = {words...};
  constexpr std::size_t sized = count_position(signature);
  return steering->is_in(latest_gap<signature, is_nonblocking>,
                         all[all.size() - (is_nonblocking ? 2 : 1)],
                         sized == 0 ? 0 : all[sized + (sized > 0)],
                         has_large_counts ? static_cast<Elements>(all[sized]) : as_int(all[sized]));
}

/// Makes a collective call: as the plan says if there is one, or else by `next`.
template <Signature signature, bool is_nonblocking = false, typename Count>
int steered(const Next<Count>& next, auto... words) {
  if (is_passed_on<signature, is_nonblocking, Next<Count>::has_large_counts>(words...))
    return next(words...);
  const std::array<Word, sizeof...(words)> all = {words...};
  const auto library = [&] { return next(words...); };
  return Steering::active.load()->carry_out(
      planned_call_of(signature, is_nonblocking).value_or(PlannedCall{}), signature,
      {std::span(all).first(all.size() - (is_nonblocking ? 1 : 0)), next.has_large_counts},
      std::cref(library), latest_gap<signature, is_nonblocking>);
}

}  // namespace collcast::profiler
