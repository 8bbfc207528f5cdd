#pragma once

#include <limits>

#include "collectives/forecast/predict.hpp"
#include "collectives/selection/table.hpp"

namespace collcast {

constexpr double never_us = std::numeric_limits<double>::infinity();

/// What a library's table can say.
struct Expressible {
  bool any_algorithm = false;  ///< Not only the library's own.
  bool options = true;         ///< Segment sizes and fan-outs.
  bool keeps_default = true;   ///< A range can be left to the library.
  bool offload = false;        ///< The choice between host and switches.
  /// Open MPI reads a Gather's or Scatter's size from arguments that a correct program may leave at
  /// 0.
  bool sizes_of_gather = true;
};

struct SelectOptions {
  Request job;  ///< Its library, model, datatype, operation and placement.
  std::vector<Collective> collectives = {all_collectives.begin(), all_collectives.end()};
  std::vector<Rank> ranks = {2, 4, 8, 16, 32, 64};
  std::vector<Rank> ranks_per_node = {1};
  Bytes smallest_bytes = 4;
  Bytes largest_bytes = 64 * mebibyte;
  Expressible expressible;
  /// The default stays unless a choice is forecast to beat it by this fraction. Unset: unless the
  /// choice is likely to win.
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

/// The default, then everything else that the table may name for this call, in programs of which
/// `granted` holds.
std::vector<Choice> candidates_for(const Machine& machine, const Problem& problem,
                                   const Expressible& expressible, const Premises& granted = {});

/// What the user would still have to assume for one of `candidates_for` to be named.
Premises lacking_premises(const SelectOptions& options, const Problem& problem,
                          const Choice& choice);

/// Whether the choice runs as itself here, with segments that it really uses.
bool runs_as_chosen(const Machine& machine, const Problem& problem, const Choice& choice);

/// The forecast of a choice; infinite if it is too costly to price.
double choice_us(const Machine& machine, Model model, const Problem& problem, const Choice& choice);

/// The fastest of `candidates_for`, and its time.
std::pair<Choice, double> best_choice(const Machine& machine, Model model, const Problem& problem,
                                      const Expressible& expressible, const Premises& granted = {});

}  // namespace collcast
