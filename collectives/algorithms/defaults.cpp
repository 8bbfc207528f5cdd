#include "collectives/algorithms/defaults.hpp"

#include <limits>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast {
namespace {

constexpr Bytes K = kibibyte;
constexpr Bytes M = mebibyte;
constexpr Bytes any_size = std::numeric_limits<Bytes>::max();

struct NumberedPick {
  int number;
  Bytes below = any_size;
};

struct DecisionRow {
  Rank from_ranks;
  std::vector<NumberedPick> picks;
};

struct DecisionTable {
  Collective collective;
  bool commutes;
  std::vector<DecisionRow> rows;
};

/// coll/tuned's fixed decisions, which are the same from Open MPI 4.1.0 to the 6.0 branch.
const std::vector<DecisionTable>& openmpi_tables() {
  using enum Collective;
  // clang-format off
  static const std::vector<DecisionTable> tables = {
    {allreduce, true, {
      {2, {{4, 8}, {3, 4 * K}, {4, 8 * K}, {3, 16 * K}, {4, 64 * K}, {5, 256 * K}, {6}}},
      {4, {{4, 16}, {3, 8 * K}, {6}}},
      {8, {{3, 8 * K}, {6}}},
      {16, {{5, 64}, {3, 4 * K}, {6}}},
      {32, {{5, 128}, {6}}},
      {64, {{3, 256 * K}, {6}}},
      {128, {{2, 128 * K}, {3, 256 * K}, {6}}},
      {256, {{2, 4 * K}, {6}}},
      {512, {{2, 2 * K}, {3, 16 * K}, {6}}},
      {2048, {{2, 2 * K}, {5, 4 * K}, {3, 16 * K}, {6}}},
      {4096, {{2, 2 * K}, {5, 16 * K}, {3, 32 * K}, {6}}},
    }},
    {reduce, true, {
      {2, {{7, 8}, {4, 16}, {3, 32}, {1, 256 * K}, {3, 512 * K}, {2, 1 * M}, {3}}},
      {4, {{4, 4 * K}, {2, 64 * K}, {5, 256 * K}, {1, 512 * K}, {5, 1 * M}, {1}}},
      {8, {{4, 8 * K}, {5}}},
      {16, {{4, 4 * K}, {5}}},
      {32, {{5}}},
      {256, {{5, 8 * K}, {6, 16 * K}, {5}}},
      {512, {{5}}},
      {2048, {{5, 512}, {6, 1 * K}, {5, 8 * K}, {6, 16 * K}, {5}}},
      {4096, {{5, 16}, {6, 32}, {5, 1 * K}, {6, 2 * K}, {5, 8 * K}, {6, 16 * K}, {5}}},
    }},
    {allreduce, false, {
      {2, {{3, 128 * K}, {1}}},
      {4, {{3}}},
      {8, {{3, 1 * M}, {2}}},
      {16, {{3}}},
      {128, {{2, 128 * K}, {3, 512 * K}, {2}}},
      {256, {{2, 4 * K}, {3, 512 * K}, {2}}},
      {512, {{2, 2 * K}, {3}}},
    }},
    {reduce, false, {
      {2, {{6, 8}, {1}}},
      {4, {{1}}},
      {8, {{6, 1 * K}, {1, 8 * K}, {6, 16 * K}, {1, 256 * K}, {6}}},
      {16, {{6}}},
      {128, {{6, 512}, {1, 1 * K}, {6}}},
      {256, {{6}}},
    }},
    {bcast, true, {
      {2, {{3, 32}, {5, 256}, {3, 512}, {7, 1 * K}, {1, 32 * K}, {5, 128 * K}, {2, 256 * K}, {1, 512 * K}, {6, 1 * M}, {5}}},
      {4, {{5, 64}, {6, 128}, {5, 2 * K}, {6, 8 * K}, {1, 1 * M}, {2}}},
      {8, {{7, 8}, {5, 64}, {7, 4 * K}, {5, 16 * K}, {6, 32 * K}, {1}}},
      {16, {{7, 4 * K}, {6, 1 * M}, {8}}},
      {32, {{6, 2 * K}, {7}}},
      {64, {{7}}},
      {128, {{6, 2}, {5, 16 * K}, {1, 32 * K}, {5, 64 * K}, {7}}},
      {256, {{7, 16 * K}, {4, 32 * K}, {7}}},
      {1024, {{7, 512 * K}, {8}}},
      {2048, {{7, 256 * K}, {8}}},
      {4096, {{7, 8 * K}, {5, 16 * K}, {7, 256 * K}, {8}}},
    }},
    {barrier, true, {
      {2, {{3}}},
      {4, {{1}}},
      {8, {{3}}},
      {64, {{4}}},
      {256, {{6}}},
      {512, {{4}}},
      {1024, {{6}}},
      {4096, {{4}}},
    }},
    {scatter, true, {
      {2, {{3, 2}, {1, 128 * K}, {3, 256 * K}, {1}}},
      {4, {{2, 2 * K}, {1, 4 * K}, {2, 8 * K}, {1, 32 * K}, {3, 1 * M}, {1}}},
      {8, {{2, 16 * K}, {3, 1 * M}, {1}}},
      {16, {{2, 16 * K}, {1, 32 * K}, {3}}},
      {32, {{2, 512}, {3, 8 * K}, {2, 16 * K}, {3}}},
      {64, {{2, 512}, {3}}},
    }},
    {gather, true, {
      {2, {{3, 2}, {1, 4}, {2, 32 * K}, {1, 64 * K}, {2, 128 * K}, {3}}},
      {4, {{2, 1 * K}, {1, 8 * K}, {2, 32 * K}, {1, 256 * K}, {3}}},
      {8, {{2}}},
      {256, {{2, 2 * K}, {1, 8 * K}, {2}}},
      {512, {{2}}},
    }},
    {allgather, true, {
      {2, {{6}}},
      {3, {{3}}},
      {32, {{3, 1 * K}, {5, 64 * K}, {4}}},
      {64, {{3, 512}, {5, 64 * K}, {4}}},
      {128, {{3, 512}, {5, 128 * K}, {4, 512 * K}, {5, 1 * M}, {4}}},
      {256, {{3, 32}, {2, 128}, {3, 1 * K}, {5, 128 * K}, {4, 512 * K}, {5, 1 * M}, {4}}},
      {512, {{3, 64}, {2, 256}, {3, 2 * K}, {5}}},
      {1024, {{3, 4}, {2, 8}, {3, 16}, {2, 32}, {3, 256}, {2, 512}, {3, 4 * K}, {5}}},
      {2048, {{2, 32}, {3, 128}, {2, 512}, {3, 4 * K}, {5}}},
      {4096, {{3, 2}, {2, 8}, {3, 16}, {2, 512}, {3, 4 * K}, {5}}},
    }},
    {alltoall, true, {
      {2, {{2, 2}, {5, 4}, {2, 16}, {5, 64}, {2, 256}, {5, 4 * K}, {2, 32 * K}, {4, 256 * K}, {5, 1 * M}, {2}}},
      {3, {{4, 8 * K}, {1, 16 * K}, {4, 64 * K}, {1, 512 * K}, {2, 1 * M}, {1}}},
      {8, {{4, 256 * K}, {1}}},
      {16, {{4, 4}, {3, 512}, {4, 8 * K}, {1, 32 * K}, {4, 256 * K}, {1, 512 * K}, {4}}},
      {32, {{3, 512}, {1, 512 * K}, {4}}},
      {64, {{3, 1 * K}, {1, 2 * K}, {4, 4 * K}, {1, 256 * K}, {2}}},
      {128, {{3, 1 * K}, {4, 2 * K}, {1, 256 * K}, {2}}},
      {256, {{3, 1 * K}, {4, 8 * K}, {1, 32 * K}, {2}}},
      {512, {{3, 512}, {4, 8 * K}, {1, 16 * K}, {4, 128 * K}, {1, 256 * K}, {2}}},
      {1024, {{3, 512}, {4, 1 * K}, {1, 2 * K}, {4, 16 * K}, {1, 256 * K}, {4}}},
      {2048, {{3, 1 * K}, {4, 4 * K}, {1, 8 * K}, {4, 128 * K}, {1}}},
      {4096, {{3, 2 * K}, {4, 8 * K}, {1, 16 * K}, {4, 32 * K}, {1, 64 * K}, {4}}},
    }},
    {reduce_scatter, true, {
      {2, {{3, 64 * K}, {4, 128 * K}, {3}}},
      {4, {{1, 8}, {2, 256 * K}, {3}}},
      {8, {{2, 256 * K}, {3}}},
      {32, {{1, 64}, {2, 2 * K}, {4, 512 * K}, {3}}},
      {64, {{1, 256}, {2, 512}, {4, 2 * K}, {2, 4 * K}, {4}}},
      {128, {{1, 256}, {2, 512}, {4}}},
      {256, {{1, 256}, {2, 1 * K}, {4}}},
      {512, {{1, 512}, {2, 2 * K}, {4, 8 * K}, {2, 16 * K}, {4}}},
      {1024, {{1, 512}, {2, 4 * K}, {4, 16 * K}, {2, 32 * K}, {4}}},
      {2048, {{1, 512}, {2, 4 * K}, {4}}},
      {4096, {{1, 1 * K}, {2, 8 * K}, {4}}},
    }},
    {reduce_scatter, false, {
      {2, {{1}}},
    }},
  };
  // clang-format on
  return tables;
}

struct NamedPick {
  std::string_view algorithm;
  Bytes below = any_size;  ///< In our bytes: one rank's vector or block.
};

/// The smallest block size at which all the blocks together reach `total`.
Bytes block_at_total(Bytes total, const Problem& problem) {
  return total == any_size ? total : ceil_div(total, problem.ranks());
}

std::vector<NamedPick> openmpi_picks(const Problem& problem) {
  const bool commutes = problem.commutes() || !is_reduction(problem.collective);
  const DecisionTable& table =
      *std::ranges::find_if(openmpi_tables(), [&](const DecisionTable& each) {
        return each.collective == problem.collective && each.commutes == commutes;
      });
  const auto row = std::ranges::upper_bound(table.rows, std::max(2, problem.ranks()), {},
                                            &DecisionRow::from_ranks) -
                   1;
  std::vector<NamedPick> picks;
  for (const NumberedPick& pick : row->picks) {
    const auto entry = std::ranges::find_if(catalogue(), [&](const Algorithm& each) {
      const LibraryName* const own = each.name_in({});
      return each.collective == problem.collective && own != nullptr && own->number == pick.number;
    });
    const bool by_total = problem.collective == Collective::reduce_scatter;
    picks.push_back({entry->name, by_total ? block_at_total(pick.below, problem) : pick.below});
  }
  return picks;
}

/// MPICH's built-in selection tree, as it applies to ranks that it does not split by node.
std::vector<NamedPick> mpich_picks(const Problem& problem) {
  const bool power_of_two = problem.ranks() == power_of_two_floor(problem.ranks());
  const bool is_user_op = problem.op >= Op::user;
  switch (problem.collective) {
    case Collective::allreduce:
      return {{"recursive_doubling", is_user_op ? any_size : 9}, {"rabenseifner"}};
    case Collective::reduce:
      if (!problem.commutes()) return {{"in_order_binary"}};
      return {{"binomial", is_user_op ? any_size : 2 * K + 1}, {"rabenseifner"}};
    case Collective::bcast:
      return {{"binomial", problem.ranks() < 8 ? any_size : 12 * K + 1},
              {power_of_two ? "scatter_allgather" : "scatter_allgather_ring", 512 * K + 1},
              {"scatter_allgather_ring"}};
    case Collective::allgather:
      return {{"recursive_doubling", block_at_total(power_of_two ? 512 * K : 80 * K, problem)},
              {"ring"}};
    case Collective::barrier:
      return {{"bruck"}};
    case Collective::gather:
    case Collective::scatter:
      return {{"binomial"}};
    default:
      return {};
  }
}

std::vector<NamedPick> ucc_picks(const Problem& problem) {
  if (!problem.commutes()) return {};
  if (problem.collective == Collective::allreduce)
    return {{"recursive_multiplying", 4 * K}, {"k_reduce_scatter_allgather"}};
  if (problem.collective == Collective::reduce)
    return {{"knomial", 32 * K}, {"k_reduce_scatter_gather"}};
  return {};
}

std::vector<NamedPick> own_picks(const Problem& problem) {
  if (problem.collective == Collective::pingpong) return {{"send"}};
  switch (problem.library.family) {
    case Family::openmpi:
      return openmpi_picks(problem);
    case Family::mpich:
      return mpich_picks(problem);
    case Family::ucc:
      return ucc_picks(problem);
    default:
      return {};
  }
}

std::vector<NamedPick> default_picks(const Problem& problem) {
  const std::vector<NamedPick> picks = own_picks(problem);
  return picks.empty() ? openmpi_picks(problem) : picks;
}

}  // namespace

bool knows_default(const Library& library, Collective collective) {
  constexpr int first_with_these_tables = 401;
  if (library.family == Family::openmpi) return library.version >= first_with_these_tables;
  return !own_picks({.collective = collective, .library = library}).empty();
}

Schedule library_default(const Problem& problem) {
  const std::vector<NamedPick> picks = default_picks(problem);
  Problem plain = problem;
  plain.segment_bytes = 0;
  plain.fanout = 0;
  return fall_back(
      plain, std::ranges::upper_bound(picks, problem.bytes(), {}, &NamedPick::below)->algorithm);
}

Schedule build_inferred(Problem problem, std::string_view algorithm) {
  problem.library = algorithm == default_algorithm ? Library{} : Library{Family::other, 0};
  problem.segment_bytes = 0;
  problem.fanout.reset();
  return build_schedule(problem, algorithm);
}

std::vector<Bytes> default_switch_points(const Problem& problem) {
  std::vector<Bytes> points;
  for (const NamedPick& pick : default_picks(problem)) {
    if (pick.below != any_size) points.push_back(pick.below);
  }
  return points;
}

}  // namespace collcast
