#pragma once

#include <functional>

#include "collectives/forecast/predict.hpp"
#include "collectives/tables/rules_file.hpp"
#include "models/measurement.hpp"

namespace collcast {

struct SelectOptions {
  Request job;  ///< Its library, model, datatype, operation and placement.
  std::vector<Collective> collectives = {all_collectives.begin(), all_collectives.end()};
  std::vector<Rank> ranks = {2, 4, 8, 16, 32, 64};
  std::vector<Rank> ranks_per_node = {1};
  Bytes smallest_bytes = 4;
  Bytes largest_bytes = 64 * mebibyte;
  Expressible expressible;
  /// The default stays unless a choice is forecast to beat it by this fraction. Unset: unless the
  /// choice is all but sure to win.
  std::optional<double> least_gain;
  /// Multiplies a forecast, for those who know better from measurements.
  std::function<double(const Problem&, const Choice&)> adjustment;
  bool timed_only = false;  ///< Names only what was timed on the machine.
  /// The user's word about the programs that will run under the table. Without any, it names only
  /// what is right for every legal program.
  Premises assumed;
  /// What was seen to hold of every call that a collective's rules can reach.
  std::map<Collective, Premises> observed;
  bool keeps_sums = false;  ///< Reductions keep their algorithms, and so the last bits of results.

  [[nodiscard]] bool may_change(Collective collective) const {
    return std::ranges::count(collectives, collective) > 0 &&
           !(keeps_sums && is_reduction(collective));
  }
  [[nodiscard]] Premises premises_for(Collective collective) const {
    const auto seen = observed.find(collective);
    return seen == observed.end() ? assumed : assumed | seen->second;
  }
};

constexpr std::size_t max_table_blocks = 2000;

/// The choice of most merit (see `Judge`) for every size, with the crossovers found and near-ties
/// merged.
SelectionTable select(const Machine& machine, const SelectOptions& options);

/// Limits `options` to what the format can hold, and to its library's algorithms and collectives.
/// Returns what had to be left out, in words.
std::vector<std::string> restrict_to_format(TableFormat format, SelectOptions& options);

/// Adds a finding for each rule that is forecast to lose much against the best choice. `ranks` are
/// the job sizes to try; with none, the smallest of each block. The best choice needs no more than
/// is `assumed`.
void price_rules(RulesFile& file, const Machine& machine, const Request& job,
                 const std::vector<Rank>& ranks, const Premises& assumed = {});

/// Adds a finding for each collective in `rows` that is much slower than its neighbours, with the
/// rule behind it.
void explain_anomalies(RulesFile& file, const std::vector<Measurement>& rows);

}  // namespace collcast
