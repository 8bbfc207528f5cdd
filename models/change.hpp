#pragma once

#include "models/physics.hpp"

namespace collcast {

/// Reducing switches, with the sources of their figures.
struct Switches {
  InNetwork device;
  Provenances provenance;
};

/// Other hardware than a machine has. What is left unset stays as it is. For example, this gives
/// every node two cards of 200 Gb/s:
///
///   Change{.nics = 2, .nic_gbytes = 25}.apply_to(machine);
///
/// It takes only the physics, so it cannot touch what was timed.
struct Change {
  double latency_scale = 1;    ///< Multiplies the fixed times between nodes.
  double bandwidth_scale = 1;  ///< Multiplies the rates of the links between nodes.

  std::optional<int> nics;
  std::optional<double> nic_gbytes;          ///< GB/s of each card, and so of one long message.
  std::optional<double> node_link_gbytes;    ///< GB/s that the ranks on one card share.
  std::optional<double> node_memory_gbytes;  ///< GB/s that transfers inside a node share.
  std::optional<int> sockets;
  std::optional<int> cores_per_socket;

  std::optional<int> fat_tree_radix;
  std::optional<double> oversubscription;
  std::vector<std::vector<Rank>> torus_shapes;
  std::optional<Dragonfly> dragonfly;
  std::optional<Routing> routing;
  std::optional<Allocation> allocation;
  std::optional<double> hop_us;

  std::optional<Switches> switches;  ///< In place of any that the machine has.

  /// Throws if the machine has no rate between nodes to replace, or if the network is impossible.
  void apply_to(Physics& physics) const;
};

}  // namespace collcast
