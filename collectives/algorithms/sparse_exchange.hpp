#pragma once

#include <array>
#include <vector>

#include "models/names.hpp"
#include "models/sparse_matrix.hpp"
#include "models/units.hpp"

// Who sends which entries of x to whom, when y = A x is split by rows.
namespace collcast::spmv {

/// Plain MPI comes first, and those that share a `Partition` are adjacent. A get cannot pack, and
/// only packed values can be merged on their way.
std::vector<Candidate> all_candidates(Rank nodes, Rank cores_per_node);

using Columns = std::vector<MatrixIndex>;

struct Partition {
  Partition(const SparseMatrix& matrix, const Candidate& candidate);

  std::vector<MatrixIndex> thread_rows;  ///< Where each thread's rows begin, and last the end.
  std::vector<MatrixIndex> owned;        ///< The same for each process's part of x.
  std::vector<Columns> needs;  ///< The others' entries that each process reads, ascending.

  [[nodiscard]] MatrixIndex owned_count(Rank process) const {
    return owned[process + 1] - owned[process];
  }
};

/// The entries `packed`, or if there are none, the `count` from `first`.
struct Shipment {
  Rank from = 0;
  Rank to = 0;
  MatrixIndex first = 0;
  MatrixIndex count = 0;
  Columns packed;
};

/// A shipment may hold what its sender got in an earlier step.
using Exchange = std::vector<std::vector<Shipment>>;

/// An allgather is a collective, and so has no shipments here.
Exchange plan_exchange(const Partition& partition, const Candidate& candidate);

}  // namespace collcast::spmv
