#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "models/vocabulary.hpp"

namespace collcast {

constexpr Rank max_groups_at_once = 4096;

/// Where the ranks of a job sit.
struct Layout {
  Rank ranks = 2;
  Rank ranks_per_node = 1;    ///< On the fullest node.
  Rank ranks_per_socket = 0;  ///< 0: all of a node's ranks share one socket.
  Placement placement = Placement::block;
  /// For building a schedule on nodes of any sizes, the fullest first and in block placement: each
  /// node's first rank, and then `ranks`. The engine prices only layouts that have none.
  const std::vector<Rank>* node_starts = nullptr;
  Rank groups = 1;  ///< So many like communicators make the call at once, on the same nodes.

  /// How many times the work of one group alone falls on the busiest of a node's `nics`.
  [[nodiscard]] double sharers_of_a_nic(int nics) const {
    return static_cast<double>(ceil_div(Bytes{groups} * ranks_per_node, nics)) /
           static_cast<double>(ceil_div(ranks_per_node, nics));
  }

  [[nodiscard]] Rank nodes() const {
    return static_cast<Rank>(node_starts != nullptr ? std::ssize(*node_starts) - 1
                                                    : ceil_div(ranks, ranks_per_node));
  }
  [[nodiscard]] Rank node_of(Rank rank) const {
    if (node_starts != nullptr)
      return static_cast<Rank>(std::ranges::upper_bound(*node_starts, rank) - node_starts->begin() -
                               1);
    return placement == Placement::block ? rank / ranks_per_node : rank % nodes();
  }
  /// A rank's position within its node.
  [[nodiscard]] Rank core_of(Rank rank) const {
    if (node_starts != nullptr) return rank - (*node_starts)[node_of(rank)];
    return placement == Placement::block ? rank % ranks_per_node : rank / nodes();
  }
  [[nodiscard]] Rank rank_at(Rank node, Rank core) const {
    if (node_starts != nullptr) return (*node_starts)[node] + core;
    return placement == Placement::block ? node * ranks_per_node + core : core * nodes() + node;
  }
  [[nodiscard]] Rank ranks_on(Rank node) const {
    if (node_starts != nullptr) return (*node_starts)[node + 1] - (*node_starts)[node];
    return placement == Placement::block ? std::min(ranks_per_node, ranks - node * ranks_per_node)
                                         : static_cast<Rank>(ceil_div(ranks - node, nodes()));
  }
};

/// What a program asks for: one collective, on some ranks, of some elements. It says nothing of how
/// a library will do that.
struct Call {
  Collective collective = Collective::allreduce;
  Layout layout;
  Elements count = 0;  ///< One rank's vector, or one rank's block.
  Datatype datatype = Datatype::float64;
  Op op = Op::sum;
  Rank root = 0;

  [[nodiscard]] Rank ranks() const { return layout.ranks; }
  [[nodiscard]] Bytes bytes() const { return count * width_of(datatype); }
  [[nodiscard]] bool commutes() const { return op != Op::noncommutative; }
  /// Length of the whole buffer: the vector, or all ranks' blocks.
  [[nodiscard]] Elements buffer_count() const {
    return is_sized_per_block(collective) ? count * ranks() : count;
  }

  /// Sets `datatype` and `count`. Throws if the size is not a whole number of elements.
  void set_bytes(Bytes size, std::optional<Datatype> type = std::nullopt);
  /// Throws unless the call is possible and within the limits.
  void check_call() const;
};

/// Libraries choose an algorithm by one rank's vector, or by all ranks' blocks together.
bool is_chosen_by_total(Collective collective);
Bytes deciding_bytes(const Call& call);

/// What each link of a ring carries in such a call. Over the call's time, that is the bus bandwidth
/// of nccl-tests.
double bus_bytes(Collective collective, Rank ranks, Bytes bytes);

/// Throws, naming `what`, unless `value` lies from `low` to `high`.
void require_between(const char* what, std::int64_t value, std::int64_t low, std::int64_t high);

}  // namespace collcast
