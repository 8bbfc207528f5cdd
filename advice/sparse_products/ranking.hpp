#pragma once

#include "models/machine.hpp"
#include "models/sparse_matrix.hpp"

namespace collcast::spmv {

constexpr Rank max_cores = 16384;

/// One product. An allgather is counted as a message from each process to each other.
struct Estimate {
  Candidate candidate;
  double time_us = 0;
  double compute_us = 0;  ///< Of the slowest thread.
  std::int64_t messages = 0;
  std::int64_t messages_between_nodes = 0;
  Bytes bytes = 0;
  Bytes bytes_between_nodes = 0;
  Bytes memory_per_node_bytes = 0;  ///< On the fullest node.
};

struct Ranking {
  std::vector<Estimate> estimates;  ///< Fastest first.
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

/// Throws unless the job is within the limit.
void check_job(Rank nodes, Rank cores_per_node);

Ranking rank_candidates(const Machine& machine, const SparseMatrix& matrix, Rank nodes,
                        Rank cores_per_node);

}  // namespace collcast::spmv
