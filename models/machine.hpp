#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/curve.hpp"
#include "models/in_network.hpp"
#include "models/trust.hpp"
#include "models/vocabulary.hpp"

namespace collcast {

/// One message costs 2o + L + (n-1) max(O, G); the next may follow g + (n-1) G later.
struct LogGpSegment {
  Bytes from_bytes = 0;
  double latency_us = 0;            ///< L
  double overhead_us = 0;           ///< o
  double gap_us = 0;                ///< g
  double gap_per_byte_us = 0;       ///< G
  double overhead_per_byte_us = 0;  ///< O
};

/// The Send/Recv model: each side of a transfer, and each kind of traffic, has its own curve.
struct SendRecv {
  Curve one_way;  ///< T: start of the send to end of the receive.
  Curve two_way;  ///< X: the same while the rank also receives.
  /// Two ranks swap data, and one is a little late: its handshake can queue behind the other's
  /// data.
  Curve swap;
  Curve send;         ///< S: the sender is held.
  Curve receive;      ///< R: the receiver is held.
  Curve send_gap;     ///< Interval between messages that leave one rank.
  Curve receive_gap;  ///< Interval between messages that reach one rank.

  std::vector<Curve*> all() {
    return {&one_way, &two_way, &swap, &send, &receive, &send_gap, &receive_gap};
  }
};

/// The cost of a message between two ranks at one distance. A model may be absent.
struct Level {
  std::string name;
  std::optional<int> cores;  ///< For a level finer than a socket: how many adjacent cores it spans.
  std::optional<Bytes> eager_limit_bytes;  ///< Larger messages wait for their receiver.
  Curve alpha_beta;
  std::vector<LogGpSegment> loggp;
  std::optional<SendRecv> sendrecv;

  [[nodiscard]] bool has(Model model) const;
};

/// `graded` stands for switches whose layout is unknown: each doubling of the distance between two
/// nodes adds a hop.
enum class NetworkShape : std::uint8_t { flat, graded, fat_tree, torus, dragonfly };

template <>
struct Vocabulary<NetworkShape> {
  static constexpr std::string_view what = "network shape";
  static constexpr auto spellings =
      std::to_array<Spelling<NetworkShape>>({{NetworkShape::flat, "flat"},
                                             {NetworkShape::graded, "graded"},
                                             {NetworkShape::fat_tree, "fat_tree"},
                                             {NetworkShape::torus, "torus"},
                                             {NetworkShape::dragonfly, "dragonfly"}});
};

/// `adaptive` also sends traffic through other groups, where that relieves a global link.
enum class Routing : std::uint8_t { minimal, adaptive };

template <>
struct Vocabulary<Routing> {
  static constexpr std::string_view what = "routing";
  static constexpr auto spellings = std::to_array<Spelling<Routing>>(
      {{Routing::minimal, "minimal"}, {Routing::adaptive, "adaptive"}});
};

/// A job fills one group after another, or is dealt over all the groups in turn.
enum class Allocation : std::uint8_t { packed, scattered };

template <>
struct Vocabulary<Allocation> {
  static constexpr std::string_view what = "allocation";
  static constexpr auto spellings = std::to_array<Spelling<Allocation>>(
      {{Allocation::packed, "packed"}, {Allocation::scattered, "scattered"}});
};

/// Groups of switches. Each switch has a link to every other of its group, and the groups' global
/// links are spread evenly over the other groups.
struct Dragonfly {
  Rank nodes_per_switch = 0;
  Rank switches_per_group = 0;
  Rank global_links = 0;  ///< Of one switch.
  /// If unknown, the most that can each have a link to every other.
  std::optional<Rank> groups;
  Routing routing = Routing::adaptive;
  Allocation allocation = Allocation::packed;

  [[nodiscard]] std::int64_t most_groups() const {
    return std::int64_t{switches_per_group} * global_links + 1;
  }
};

struct Network {
  NetworkShape shape = NetworkShape::flat;
  int radix = 0;                ///< Fat tree: ports of a switch.
  double oversubscription = 1;  ///< Fat tree: a leaf's links down over its links up.
  /// Torus: the shapes that jobs are given. A job takes the smallest that holds its nodes.
  std::vector<std::vector<Rank>> torus_shapes;
  double hop_us = 0;  ///< For each link beyond those between the nearest nodes.
  Curve link;         ///< Time that a transfer takes of a link between switches or torus nodes.
  Dragonfly dragonfly;

  [[nodiscard]] bool has_links() const { return shape >= NetworkShape::fat_tree; }
  /// Throws unless the shape is complete and within the limits.
  void check() const;
};

struct ReductionCost {
  Datatype datatype = Datatype::float64;
  Op op = Op::sum;
  Curve time;
};

/// What a core pays for a sparse product.
struct Compute {
  Curve stream;           ///< By the bytes streamed, for even rows near the diagonal.
  Curve stream_together;  ///< The same for each core while `cores_together` work.
  Rank cores_together = 1;
  Curve scattered_read;  ///< Added for a random read among so many bytes.
  Curve uneven_row;      ///< Added for a row whose length is a surprise, by the bytes streamed.
  double thread_sync_us = 0;
};

struct Gpu;

struct Node {
  int sockets = 1;
  std::optional<int> cores_per_socket;  ///< Unknown: a node's ranks are spread evenly over sockets.
  Curve link;    ///< Time that a transfer takes of the link of one NIC, which ranks may share.
  Curve memory;  ///< Time that a transfer inside the node takes of its memory.
  std::optional<int>
      cores_per_memory;  ///< Adjacent cores that share one such memory; all if unknown.
  std::vector<ReductionCost> reductions;
  Curve copy;
  double call_us = 0;  ///< Entering and leaving a collective.
  std::optional<Compute> compute;
  /// What a library pays, in each call, to allocate a scratch buffer and first touch its bytes.
  Curve first_touch;
  /// Each has its own `link`. A message uses one, and adjacent ranks share one.
  int nics = 1;
  std::shared_ptr<const Gpu> gpu;  ///< Each rank is one. Null in a node of CPUs.

  /// The entry for this type and operation, else for the type, else the first; null if none.
  [[nodiscard]] const ReductionCost* reduction_for(Datatype datatype, Op op) const;
};

/// What `default` was found to run, from `from_bytes` up, in a library whose rules are not public.
struct InferredDefault {
  Collective collective = Collective::allreduce;
  Bytes from_bytes = 0;
  std::string algorithm;
};

constexpr std::size_t max_levels = 64;

struct Machine {
  std::string name;
  std::string description;
  std::string library;  ///< The MPI library that was measured.
  std::vector<Level> levels;
  Node node;
  Network network;
  std::optional<InNetwork> in_network;
  /// LogGOPSim's rule: an arriving message holds the receiver's CPU for its whole transfer.
  bool receiver_holds_cpu = false;
  std::vector<InferredDefault> inferred_defaults;
  Trust trust;

  [[nodiscard]] bool has(Model model) const;
  [[nodiscard]] bool holds_receivers(Model model) const {
    return receiver_holds_cpu && model == Model::loggp;
  }
  /// The most detailed model that every level has.
  [[nodiscard]] Model best_model() const;
  [[nodiscard]] std::vector<std::string> level_names() const;
  [[nodiscard]] std::optional<std::size_t> find_level(std::string_view level) const;
  /// The level of that name, or the nearest of the three standard levels that the machine has.
  [[nodiscard]] std::size_t level_or_nearest(std::string_view level) const;
  /// Multiplies the fixed and the per-byte times of everything between nodes.
  void scale_links(double fixed_factor, double per_byte_factor);
};

}  // namespace collcast
