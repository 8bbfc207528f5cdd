#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/curve.hpp"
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

  bool operator==(const LogGpSegment&) const = default;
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
  /// Inside a node, what T and X take more if the sender has just written the data, whose cache
  /// lines must then change cores. Empty if that was not measured.
  Curve fresh_one_way;
  Curve fresh_two_way;

  bool operator==(const SendRecv&) const = default;
  [[nodiscard]] bool knows_fresh_data() const {
    return !fresh_one_way.empty() || !fresh_two_way.empty();
  }
  /// Those that every level has.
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

  bool operator==(const Level&) const = default;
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

  bool operator==(const Dragonfly&) const = default;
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

  bool operator==(const Network&) const = default;
  [[nodiscard]] bool has_links() const { return shape >= NetworkShape::fat_tree; }
  /// The nodes under one leaf of a fat tree, or in one group of a dragonfly. Otherwise nothing.
  [[nodiscard]] std::optional<Rank> nodes_per_rack() const;
  /// Throws unless the shape is complete and within the limits.
  void check() const;
};

struct ReductionCost {
  Datatype datatype = Datatype::float64;
  Op op = Op::sum;
  Curve time;

  bool operator==(const ReductionCost&) const = default;
};

/// What a core pays for a sparse product.
struct Compute {
  Curve stream;           ///< By the bytes streamed, for even rows near the diagonal.
  Curve stream_together;  ///< The same for each core while `cores_together` work.
  Rank cores_together = 1;
  Curve scattered_read;  ///< Added for a random read among so many bytes.
  Curve uneven_row;      ///< Added for a row whose length is a surprise, by the bytes streamed.
  double thread_sync_us = 0;

  bool operator==(const Compute&) const = default;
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

  bool operator==(const Node&) const = default;
  /// The entry for this type and operation, else for the type, else the first; null if none.
  [[nodiscard]] const ReductionCost* reduction_for(Datatype datatype, Op op) const;
};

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

  bool operator==(const ReductionEngine&) const = default;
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

  bool operator==(const InNetwork&) const = default;
};

enum class Origin : std::uint8_t { fitted, published, given, assumed };

template <>
struct Vocabulary<Origin> {
  static constexpr std::string_view what = "origin";
  static constexpr auto spellings =
      std::to_array<Spelling<Origin>>({{Origin::fitted, "fitted"},
                                       {Origin::published, "published"},
                                       {Origin::given, "given"},
                                       {Origin::assumed, "assumed"}});
};

/// Where a parameter came from, and how well it is known.
struct Provenance {
  Origin origin = Origin::assumed;
  std::string source;
  double uncertainty = 0;  ///< Standard deviation of its logarithm.

  bool operator==(const Provenance&) const = default;
};

/// By parameter name, such as `inter_node.gap` or `node.copy`. A bare `inter_node` covers the
/// level.
struct Provenances : std::map<std::string, Provenance> {
  /// The entry for `parameter`, or for the group before its dot; null if there is neither.
  [[nodiscard]] const Provenance* of(const std::string& parameter) const;
  [[nodiscard]] bool is_assumed(const std::string& parameter) const;
  [[nodiscard]] bool is_given(const std::string& parameter) const;
};

constexpr std::size_t max_levels = 64;

/// What messages and local work cost. The engine prices a schedule from this alone.
struct Physics {
  std::vector<Level> levels;
  Node node;
  Network network;
  std::optional<InNetwork> in_network;
  /// LogGOPSim's rule: an arriving message holds the receiver's CPU for its whole transfer.
  bool receiver_holds_cpu = false;
  Provenances provenance;

  bool operator==(const Physics&) const = default;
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
};

}  // namespace collcast
