#pragma once

#include <functional>

#include "collectives/forecast/predict.hpp"

// Searches along sizes and rank counts.
namespace collcast {

/// Prices an algorithm from outside the catalogue.
using Contender = std::function<Forecast(const Request&)>;

/// As `sweep`, with `contender`, if there is one, among the algorithms at every point.
Sweep sweep_with(const Machine& machine, const Request& request, const std::vector<Rank>& ranks,
                 std::vector<Bytes> sizes, const Contender& contender,
                 bool finds_crossovers = true);

/// At `bytes`, `from` is the fastest on `after_ranks`, and `to` on `ranks`, the next count swept.
struct RankCrossover {
  Bytes bytes = 0;
  Rank after_ranks = 0;
  Rank ranks = 0;
  std::string from;
  std::string to;
};

/// By size, then ranks. Nothing is sought between two counts: the winner there goes back and forth,
/// as powers of two and whole nodes favour some algorithms.
std::vector<RankCrossover> rank_crossovers(const Sweep& result);

/// Names each algorithm that is quicker for a longer message: where first, and why.
std::optional<std::string> reversal_warning(const Sweep& result);

/// The cheapest sequence of choices, where each change costs `penalty`. `costs` is by step, then
/// choice.
std::vector<std::size_t> cheapest_path(std::vector<std::vector<double>> costs, double penalty);

/// The least multiple of `unit` above `low`, or else `high`, at which `holds` does, given that it
/// does at `high` and not at `low`. It stops once the two are within the fraction `precision` of
/// each other.
Bytes first_size_where(const std::function<bool(Bytes)>& holds, Bytes low, Bytes high, Bytes unit,
                       double precision = 0);

}  // namespace collcast
