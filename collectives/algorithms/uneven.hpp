#pragma once

#include "collectives/schedule/schedule.hpp"

// Collectives in which each pair of ranks has a size of its own. A rank writes its program from
// what it alone knows, as in a library. A range's count is in bytes.
namespace collcast {

enum class Uneven : std::uint8_t { alltoallv, allgatherv, gatherv, scatterv };

template <>
struct Vocabulary<Uneven> {
  using enum Uneven;
  static constexpr std::string_view what = "collective";
  static constexpr auto spellings = std::to_array<Spelling<Uneven>>({{alltoallv, "alltoallv"},
                                                                     {allgatherv, "allgatherv"},
                                                                     {gatherv, "gatherv"},
                                                                     {scatterv, "scatterv"}});
};

enum class UnevenAlgorithm : std::uint8_t {
  linear,    ///< Posts every receive and every send, and then waits for all.
  in_turn,   ///< Ends one message before it starts the next.
  pairwise,  ///< In step s, sends to the rank s above and receives from the one s below.
  ring,      ///< Allgatherv: passes each block round the ring.
  bruck,     ///< Allgatherv: passes on all that it has, over distances that double.
};

template <>
struct Vocabulary<UnevenAlgorithm> {
  using enum UnevenAlgorithm;
  static constexpr std::string_view what = "algorithm";
  static constexpr auto spellings =
      std::to_array<Spelling<UnevenAlgorithm>>({{linear, "linear"},
                                                {in_turn, "in_turn"},
                                                {pairwise, "pairwise"},
                                                {ring, "ring"},
                                                {bruck, "bruck"}});
};

struct PeerBytes {
  Rank peer = 0;
  Bytes bytes = 0;
};

/// One rank's view of a call. Empty parts are left out. In an Allgatherv, `received` has every
/// rank's block, its own too, and `sent` is not used.
struct UnevenParts {
  Rank rank = 0;
  Rank ranks = 1;
  std::vector<PeerBytes> sent;
  std::vector<PeerBytes> received;
};

std::vector<UnevenAlgorithm> algorithms_of(Uneven collective);

/// What a library runs. `total_bytes` is that of all blocks of an Allgatherv.
UnevenAlgorithm usual_algorithm(Uneven collective, const Library& library, Rank ranks,
                                Bytes total_bytes);

Program uneven_program(UnevenAlgorithm algorithm, const UnevenParts& parts);

/// Scan and Exscan: along a chain, as in Open MPI, or by recursive doubling.
Program scan_program(const Library& library, Rank rank, Rank ranks, Bytes bytes);

}  // namespace collcast
