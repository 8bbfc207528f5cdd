#pragma once

#include "collectives/tables/formats.hpp"

// What Open MPI's classic and JSON rules files have in common.
namespace collcast::openmpi {

/// By the numbers that a classic file uses.
inline constexpr std::array collective_names = {"allgather",      "allgatherv",
                                                "allreduce",      "alltoall",
                                                "alltoallv",      "alltoallw",
                                                "barrier",        "bcast",
                                                "exscan",         "gather",
                                                "gatherv",        "reduce",
                                                "reduce_scatter", "reduce_scatter_block",
                                                "scan",           "scatter",
                                                "scatterv"};

/// Open MPI compares the size of all the blocks together.
inline Bytes library_bytes(Collective collective, Rank ranks, Bytes bytes) {
  return is_sized_per_block(collective) ? bytes * ranks : bytes;
}
inline Bytes our_bytes(Collective collective, Rank ranks, Bytes bytes) {
  return is_sized_per_block(collective) ? ceil_div(bytes, ranks) : bytes;
}

/// The choice that a rule's fields make; the default, with a finding, if the algorithm does not
/// exist.
Choice choice_of(RulesFile& file, Collective collective, const std::string& algorithm,
                 std::int64_t fanout, Bytes segment_bytes, std::size_t line);

/// What a file calls the choice.
int number_of(const SelectionTable& table, Collective collective, const Choice& choice);

std::string classic_text(const SelectionTable& table, bool is_version_2,
                         const ExportOptions& options);
std::string json_text(const SelectionTable& table);

}  // namespace collcast::openmpi
