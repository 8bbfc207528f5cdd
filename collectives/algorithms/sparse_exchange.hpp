#pragma once

#include <array>
#include <vector>

#include "models/names.hpp"
#include "models/sparse_matrix.hpp"
#include "models/units.hpp"

// Who sends which entries of x to whom, when y = A x is split by rows.
namespace collcast::spmv {

enum class Split : std::uint8_t { rows, nonzeros };
enum class Transfer : std::uint8_t { packed, range, block, allgather };
enum class Route : std::uint8_t { standard, two_step, three_step };

}  // namespace collcast::spmv

template <>
struct collcast::Vocabulary<collcast::spmv::Split> {
  using enum spmv::Split;
  static constexpr auto spellings =
      std::to_array<Spelling<spmv::Split>>({{rows, "rows"}, {nonzeros, "nonzeros"}});
};

template <>
struct collcast::Vocabulary<collcast::spmv::Transfer> {
  using enum spmv::Transfer;
  static constexpr auto spellings = std::to_array<Spelling<spmv::Transfer>>(
      {{packed, "packed"}, {range, "range"}, {block, "block"}, {allgather, "allgather"}});
};

template <>
struct collcast::Vocabulary<collcast::spmv::Route> {
  using enum spmv::Route;
  static constexpr auto spellings = std::to_array<Spelling<spmv::Route>>(
      {{standard, "standard"}, {two_step, "2-step"}, {three_step, "3-step"}});
};

namespace collcast::spmv {

struct Candidate {
  Rank nodes = 1;
  Rank processes_per_node = 1;
  Rank threads = 1;
  Split split = Split::rows;
  Transfer transfer = Transfer::packed;
  Route route = Route::standard;
  bool one_sided = false;

  [[nodiscard]] Rank processes() const { return nodes * processes_per_node; }
  [[nodiscard]] Rank node_of(Rank process) const { return process / processes_per_node; }
  /// Such as `4x2/rows/packed/two-sided/standard`.
  [[nodiscard]] std::string name() const;
};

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
