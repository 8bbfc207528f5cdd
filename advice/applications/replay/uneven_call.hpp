#pragma once

#include "collectives/algorithms/uneven.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "collectives/timing/run/critical_path.hpp"

// One collective with uneven sizes, forecast as a run that consists of it alone.
namespace collcast {

/// What one rank sends to another. In an Allgatherv it sends the same to all, and `to` is unused.
struct Count {
  Rank from = 0;
  Rank to = 0;
  Bytes bytes = 0;
};

/// Reads a CSV of `from,to,bytes`, or for the collectives that need no more, of one rank and
/// `bytes`. A pair that has no row sends nothing.
std::vector<Count> read_count_table(std::string_view text, const std::string& source,
                                    Uneven collective, Rank root);

struct UnevenForecast {
  UnevenAlgorithm algorithm = UnevenAlgorithm::linear;
  bool is_default = false;
  CriticalPath path;     ///< Its end is the slowest rank's time.
  double deviation = 0;  ///< Of that time's logarithm.
};

/// Each algorithm, the fastest first. `job` gives the ranks, their places and the library.
std::vector<UnevenForecast> forecast_uneven(const Machine& machine, const Request& job,
                                            Uneven collective, const std::vector<Count>& counts);

}  // namespace collcast
