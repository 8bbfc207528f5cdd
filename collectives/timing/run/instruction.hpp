#pragma once

#include <memory>
#include <vector>

#include "collectives/timing/pricer.hpp"
#include "models/trace_event.hpp"

// What the ranks of a whole run do, in the engine's terms. An actor is a rank or a switch.
namespace collcast {

struct Instruction {
  enum class Verb : std::uint8_t {
    compute,   ///< The program's own work, during which its library stands still.
    unpriced,  ///< A call that keeps its measured time.
    work,      ///< The library's own: reducing, copying, entering a call.
    send,      ///< These three start something, and name it by `handle`.
    receive,
    launch,
    wait,  ///< For what `handle` names. Meanwhile the library makes progress on everything.
    poll,  ///< Makes what progress needs no waiting.
  };
  enum class Mode : std::uint8_t { standard, synchronous, buffered };

  Verb verb = Verb::poll;
  Mode mode = Mode::standard;
  Duplex duplex = Duplex::one_way;
  TracedCall call = TracedCall::send;  ///< That its time is put down to.
  Rank peer = nobody;                  ///< An actor. For `launch`, an index into `launches`.
  std::uint32_t handle = 0;
  Rank siblings_after = 0;
  /// Messages between two actors match in order within a channel. A routine has one of its own.
  std::uint64_t channel = 0;
  Bytes bytes = 0;
  double time_us = 0;            ///< Of work. For a message, 0 or a factor on all its costs.
  const Price* price = nullptr;  ///< Set for a message to or from a switch.
};

/// One actor's part in one collective.
using Routine = std::vector<Instruction>;

struct Launch {
  Rank actor = nobody;
  std::shared_ptr<const Routine> routine;
  std::uint64_t channel = 0;
};

/// One MPI call of one rank, with the computing before it.
struct RankCall {
  Routine instructions;
  std::vector<Launch> launches;
};

/// Gives each rank's calls one after another, so that a run need never be held whole.
class RunSource {
 public:
  virtual ~RunSource() = default;

  /// Fills the empty `call` with what the actor does at `now_us`. False once it has finished.
  virtual bool next(Rank actor, double now_us, RankCall& call) = 0;
  /// Which of its calls the actor is in.
  [[nodiscard]] virtual std::int64_t position(Rank actor) const = 0;
  /// The error for an actor that, in the call at `position`, waits for ever for `peer`.
  [[nodiscard]] virtual Error never_ends(Rank actor, std::int64_t position, Rank peer,
                                         bool sends) const = 0;
};

}  // namespace collcast
