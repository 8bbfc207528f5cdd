#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/schedule/library.hpp"
#include "models/protocol.hpp"
#include "models/vocabulary.hpp"

namespace collcast {

/// Where the ranks of a job sit.
struct Layout {
  Rank ranks = 2;
  Rank ranks_per_node = 1;    ///< On the fullest node.
  Rank ranks_per_socket = 0;  ///< 0: all of a node's ranks share one socket.
  Placement placement = Placement::block;

  [[nodiscard]] Rank nodes() const { return static_cast<Rank>(ceil_div(ranks, ranks_per_node)); }
  [[nodiscard]] Rank node_of(Rank rank) const {
    return placement == Placement::block ? rank / ranks_per_node : rank % nodes();
  }
  /// A rank's position within its node.
  [[nodiscard]] Rank core_of(Rank rank) const {
    return placement == Placement::block ? rank % ranks_per_node : rank / nodes();
  }
  [[nodiscard]] Rank rank_at(Rank node, Rank core) const {
    return placement == Placement::block ? node * ranks_per_node + core : core * nodes() + node;
  }
  [[nodiscard]] Rank ranks_on(Rank node) const {
    return placement == Placement::block ? std::min(ranks_per_node, ranks - node * ranks_per_node)
                                         : static_cast<Rank>(ceil_div(ranks - node, nodes()));
  }
};

struct Choice;
struct GpuNode;
/// What a table that the library has loaded says of a collective, rank count and size.
using LoadedRules = std::function<Choice(Collective, Rank, Bytes)>;

/// One call of a collective, with the options of its algorithm.
struct Problem {
  Collective collective = Collective::allreduce;
  Layout layout;
  Elements count = 0;  ///< One rank's vector, or one rank's block.
  Datatype datatype = Datatype::float64;
  Op op = Op::sum;
  Rank root = 0;
  Bytes segment_bytes = 0;    ///< 0: no segments.
  std::optional<int> fanout;  ///< Chains, radix or leaders; each algorithm has a default.
  Library library;
  std::vector<std::string> phase_algorithms;  ///< For a composition; it has defaults for the rest.
  const LoadedRules* rules = nullptr;         ///< The default follows them, as the library would.
  std::optional<Protocol> protocol;           ///< Unset: the library's own.
  std::shared_ptr<const GpuNode> gpus;        ///< Null unless a GPU library runs on GPUs.

  [[nodiscard]] Rank ranks() const { return layout.ranks; }
  [[nodiscard]] Bytes bytes() const { return count * width_of(datatype); }
  [[nodiscard]] bool commutes() const { return op != Op::noncommutative; }
  /// Length of the buffer that a schedule's ranges refer to.
  [[nodiscard]] Elements buffer_count() const {
    return is_sized_per_block(collective) ? count * ranks() : count;
  }

  /// Sets `datatype` and `count`. Throws if the size is not a whole number of elements.
  void set_bytes(Bytes size, std::optional<Datatype> type = std::nullopt);
  /// Throws unless the call is possible and within the limits.
  void check() const;
};

constexpr int max_fanout = 1024;

}  // namespace collcast
