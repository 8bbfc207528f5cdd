#pragma once

#include <optional>
#include <string>

#include "models/physics.hpp"

namespace collcast {

/// How many leaders feed the switches.
struct OffloadGroup {
  Rank nodes = 0;
  Rank leaders_per_node = 1;
};

/// What a machine's own network allows, whatever its switches could do.
struct HostLink {
  double latency_us = 0;        ///< Of one empty message between two nodes.
  double rank_per_byte_us = 0;  ///< Of the stream that one rank sends.
  double node_per_byte_us = 0;  ///< Of one NIC's link.
  int nics = 1;                 ///< A node's leaders are spread over them.
};

/// T_net: from the last leader's post until every leader has the result. No trip is quicker than a
/// message over `link`, and no stream is quicker than that link. See docs/in-network.md.
double offload_us(const InNetwork& device, Bytes bytes, const OffloadGroup& group,
                  const HostLink& link = {});

/// The limit that stops this offload, in words; nothing if it can run.
std::optional<std::string> offload_obstacle(const InNetwork& device, Collective collective,
                                            Bytes bytes, Rank nodes, Datatype datatype, Op op);

}  // namespace collcast
