#include "collectives/libraries/openmpi/defaults.hpp"

namespace collcast::openmpi {
namespace {

constexpr Bytes K = kibibyte;
constexpr Bytes M = mebibyte;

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
const std::vector<DecisionTable>& decision_tables() {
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

}  // namespace

Picks tuned_picks(const Problem& problem) {
  const bool commutes = problem.commutes() || !is_reduction(problem.collective);
  const DecisionTable& table =
      *std::ranges::find_if(decision_tables(), [&](const DecisionTable& each) {
        return each.collective == problem.collective && each.commutes == commutes;
      });
  const auto row = std::ranges::upper_bound(table.rows, std::max(2, problem.ranks()), {},
                                            &DecisionRow::from_ranks) -
                   1;
  const bool passes_two =
      problem.collective == Collective::reduce || problem.collective == Collective::allgather;
  const int fanout = passes_two && problem.library.version >= first_with_radices ? 2 : 0;
  Picks picks;
  for (const NumberedPick& pick : row->picks) {
    const auto entry = std::ranges::find_if(catalogue(), [&](const Algorithm& each) {
      const LibraryName* const own = each.name_in({});
      return each.collective == problem.collective && own != nullptr && own->number == pick.number;
    });
    const bool by_total = problem.collective == Collective::reduce_scatter;
    picks.push_back(
        {entry->name, by_total ? block_at_total(pick.below, problem) : pick.below, fanout});
  }
  return picks;
}

bool ignores_segments(const Library& library, const Algorithm& entry) {
  return entry.collective == Collective::reduce && entry.name == "knomial" &&
         library.version >= first_with_radices;
}

bool ignores_fanout(const Library& library, const Algorithm& entry) {
  return entry.name == "bruck" && library.version < first_with_radices;
}

bool rule_sets_fanout(const Library& library, const Algorithm& entry) {
  const bool has_radix =
      entry.collective == Collective::reduce || entry.collective == Collective::allgather;
  return entry.name == "chain" ||
         (has_radix && entry.is(Algorithm::fans_out) && library.version >= first_with_radices);
}

int fanout_in_effect(const Algorithm& entry, const Choice& choice) {
  if (entry.collective == Collective::alltoall) return choice.fanout.value_or(0);
  const int usual = entry.fanouts.empty() ? 2 : entry.fanouts.front();
  const int fanout = choice.fanout.value_or(usual);
  return fanout >= 2 || entry.name == "chain" ? fanout : usual;
}

}  // namespace collcast::openmpi
