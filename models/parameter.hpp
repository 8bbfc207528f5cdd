#pragma once

#include <string>

#include "models/names.hpp"

namespace collcast {

/// One physical quantity of a machine that can be fitted, given or assumed.
struct Parameter {
  enum class Kind : std::uint8_t {
    // Each level has its own of these.
    one_way,
    two_way,
    send,
    receive,
    gap,
    eager_limit,
    bandwidth,
    // The machine has one of each of these.
    node_link,
    node_memory,
    reduction,
    copy,
    first_touch,
    call,
    compute,
    network_link,
    hop,
    in_network,
  };

  Kind kind = Kind::one_way;
  std::string level;  ///< Empty unless it belongs to one.

  auto operator<=>(const Parameter&) const = default;
  /// As a machine file spells it: `inter_node.gap`, `node.copy`.
  [[nodiscard]] std::string name() const;
  /// The reverse of `name`. A level's bare name stands for its one-way time.
  static Parameter named(std::string_view name);
};

}  // namespace collcast
