#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/vocabulary.hpp"

namespace collcast {

/// One way in which a switch reduces: a small-message tree, or a streaming one.
struct ReductionEngine {
  std::string name;
  Bytes from_bytes = 0;           ///< Vectors from this size use it, up to the next engine's.
  Bytes payload_bytes = 256;      ///< c: carried by one operation.
  Bytes header_bytes = 0;         ///< H
  int in_flight = 1;              ///< W: operations outstanding at once.
  double host_us = 0;             ///< t_0: posting an operation and seeing it complete.
  double interval_us = 0;         ///< t_op: least time between operations.
  double reduce_per_byte_us = 0;  ///< 1 / B_agg
};

/// A tree of reducing switches, or of the NICs or helper cores that stand in for them.
struct InNetwork {
  std::string name;
  std::vector<ReductionEngine> engines;  ///< Ascending in `from_bytes`.
  int radix = 2;                         ///< r: children of a switch.
  std::optional<int> depth;              ///< h, where the topology fixes it.
  double level_us = 0;                   ///< 2 t_hop + t_agg: up and down through one level.
  double input_us = 0;                   ///< t_in: merging one input; 0 for a parallel adder.
  double link_per_byte_us = 0;           ///< 1 / B
  /// The tree is made of hosts, so a parent's one link carries all its children's data.
  bool host_based = false;

  std::optional<Bytes> max_bytes;
  Rank min_nodes = 2;
  std::optional<Rank> max_nodes;
  std::vector<Datatype> datatypes;  ///< Empty: all.
  std::vector<Op> ops;              ///< Empty: every predefined operation.
};

/// How many leaders feed the switches.
struct OffloadGroup {
  Rank nodes = 0;
  Rank leaders_per_node = 1;
};

/// T_net: from the last leader's post until every leader has the result. See docs/in-network.md.
double offload_us(const InNetwork& device, Bytes bytes, const OffloadGroup& group);

/// What a machine's own network allows, whatever its switches could do.
struct HostLink {
  double latency_us = 0;        ///< Of one empty message between two nodes.
  double rank_per_byte_us = 0;  ///< Of the stream that one rank sends.
  double node_per_byte_us = 0;  ///< Of one NIC's link.
  int nics = 1;                 ///< A node's leaders are spread over them.
};

/// The same through `link`: no trip is quicker than a message, and no stream than the link.
double offload_us(const InNetwork& device, Bytes bytes, const OffloadGroup& group,
                  const HostLink& link);

/// The limit that stops this offload, in words; nothing if it can run.
std::optional<std::string> offload_obstacle(const InNetwork& device, Collective collective,
                                            Bytes bytes, Rank nodes, Datatype datatype, Op op);

}  // namespace collcast
