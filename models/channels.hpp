#pragma once

#include "models/vocabulary.hpp"

namespace collcast {

/// A GPU library runs several copies of one ring or tree side by side. Each is a channel, with its
/// own share of the data and its own way out of the node. A schedule describes one, and each of its
/// messages stands for that message in all of them.
struct Channels {
  enum class Pattern : std::uint8_t {
    ring,
    tree,
    nvls,
    nvls_tree,
    collnet_chain,
    collnet_direct,
    point_to_point,
  };

  Pattern pattern = Pattern::ring;
  Protocol protocol{};
  Collective collective{};
  std::uint8_t count = 1;    ///< In use; a short call leaves some idle.
  std::uint16_t groups = 1;  ///< Like communicators that use the same NICs at once.

  bool operator==(const Channels&) const = default;
};

}  // namespace collcast
