#pragma once

#include "models/measurement.hpp"
#include "models/physics.hpp"

// A timing as a rate, and the most that a machine's links allow.
namespace collcast::diagnosis {

/// As nccl-tests prints it. Nothing unless the row is a collective on GPUs, with known ranks.
std::optional<double> busbw_gbytes_of(const Measurement& row);

struct Limit {
  double reached_gbytes = 0;  ///< Bus bandwidth for a collective, and the plain rate for messages.
  double most_gbytes = 0;
  int nics = 0;  ///< 0 where the links between a node's GPUs are the limit.

  [[nodiscard]] double share() const { return reached_gbytes / most_gbytes; }
};

/// For NCCL on GPUs, and for messages between nodes.
std::optional<Limit> limit_of(const Physics& machine, const Measurement& row);

/// Such as `1 GiB reaches a bus bandwidth of 26.6 GB/s, 53% of the 50 GB/s that 2 NICs allow`.
std::string describe_limit(const Measurement& row, const Limit& limit);

/// Long enough that a healthy network's latency no longer shows.
bool is_long(const Measurement& row);

}  // namespace collcast::diagnosis
