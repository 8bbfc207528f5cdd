#pragma once

#include "collectives/schedule/schedule.hpp"

// One rank's program, made ready to run on a caller's own memory with as few copies as may be.
namespace collcast {

enum class Area : std::uint8_t { input, output, scratch };

struct Address {
  Area area = Area::scratch;
  Elements offset = 0;

  bool operator==(const Address&) const = default;
  Address operator+(Elements more) const { return {area, offset + more}; }
};

/// Where the caller has a plain range of the schedule's buffer.
struct Home {
  Range range;
  Address address;
};

struct Homes {
  Elements buffer_length = 0;
  /// The input is never written. Any of it that lies in the output must be at that range's own
  /// home.
  std::vector<Home> inputs;
  std::vector<Home> outputs;
  bool may_swap_operands = false;  ///< That changes no bit of a result.
};

struct Action {
  enum class Verb : std::uint8_t {
    receive,  ///< Start to receive at `to`.
    send,     ///< Start to send from `from`.
    wait,
    copy,
    reduce,  ///< `to` becomes `from` ∘ `to`.
  };
  Verb verb = Verb::wait;
  Rank peer = nobody;
  std::uint32_t request = 0;
  Address from;
  Address to;
  Elements count = 0;
};

struct Actions {
  std::vector<Action> list;
  std::uint32_t requests = 0;
  Elements scratch = 0;
};

Actions actions_for(const Program& program, const Homes& homes);

}  // namespace collcast
