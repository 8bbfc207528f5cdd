#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/algorithms/choice.hpp"
#include "models/vocabulary.hpp"

namespace collcast {

struct GpuNode;

/// What a library's table can say.
struct Expressible {
  bool any_algorithm = false;  ///< Not only the library's own.
  bool options = true;         ///< Segment sizes and fan-outs.
  bool keeps_default = true;   ///< A range can be left to the library.
  bool offload = false;        ///< The choice between host and switches.
  /// Open MPI reads a Gather's or Scatter's size from arguments that a correct program may leave at
  /// 0.
  bool sizes_of_gather = true;
  bool is_plan = false;  ///< Our own library runs the algorithms.
};

/// Applies from `from_bytes`, one rank's vector or block, up to the next rule.
struct Rule {
  Bytes from_bytes = 0;
  Choice choice;
  double gain = 1;       ///< Expected time of the default over that of the choice.
  std::size_t line = 0;  ///< In the file that it was read from.
  double gain_low = 1;   ///< With `gain_high`, a 90% interval of the gain.
  double gain_high = 1;
  std::string evidence;  ///< What the gain rests on.
};

struct Block {
  Collective collective = Collective::allreduce;
  Rank from_ranks = 1;
  Rank to_ranks = max_ranks;  ///< Inclusive.
  Rank ranks_per_node = 1;
  std::vector<Rule> rules;      ///< Ascending from 0 bytes.
  bool is_nonblocking = false;  ///< Only in a plan.

  /// The last size of rule `index`; nothing for the last rule, which has no end.
  [[nodiscard]] std::optional<Bytes> last_bytes(std::size_t index) const {
    return index + 1 < rules.size() ? std::optional(rules[index + 1].from_bytes - 1) : std::nullopt;
  }
  /// Adds a rule, unless it only continues the last. It replaces a last rule that would be empty.
  void append(const Rule& rule) {
    if (!rules.empty() && rules.back().from_bytes >= rule.from_bytes) rules.pop_back();
    if (rules.empty() || rules.back().choice != rule.choice) rules.push_back(rule);
  }
};

/// Calls that keep the default only because the forecast of a choice's gain is not sure enough.
struct Bet {
  Collective collective = Collective::allreduce;
  Rank ranks = 2;
  Rank ranks_per_node = 1;
  Bytes first_bytes = 0;
  Bytes last_bytes = 0;
  Rule best;  ///< At the size where it is expected to gain most.
};

/// Which algorithm to run, by collective, ranks, ranks per node and size. A call that no block
/// covers keeps the default.
struct SelectionTable {
  Library library;
  std::vector<Block> blocks;  ///< By ranks per node, then collective, then ranks.
  double gain = 1;            ///< Geometric mean over the sizes and ranks that were searched.
  std::shared_ptr<const GpuNode> gpus;  ///< For a format that must spell out a protocol.
  Premises assumed;                     ///< Of the programs that will run under it.
  /// By what factor `gain` would grow if that were assumed too, for each that would admit more.
  std::map<Premise, double> further_gains;
  std::vector<Bet> worth_timing;           ///< The largest gain first.
  Placement placement = Placement::block;  ///< Of the job that it was made for.

  /// Null where the default applies.
  [[nodiscard]] const Rule* rule_for(Collective collective, Rank ranks, Bytes bytes) const {
    for (const Block& block : blocks) {
      if (block.collective != collective || block.is_nonblocking || ranks < block.from_ranks ||
          ranks > block.to_ranks)
        continue;
      const auto after = std::ranges::upper_bound(block.rules, bytes, {}, &Rule::from_bytes);
      return after == block.rules.begin() ? nullptr : &*(after - 1);
    }
    return nullptr;
  }
  [[nodiscard]] Choice choice_for(Collective collective, Rank ranks, Bytes bytes) const {
    const Rule* const rule = rule_for(collective, ranks, bytes);
    return rule == nullptr ? Choice{} : rule->choice;
  }
};

}  // namespace collcast
