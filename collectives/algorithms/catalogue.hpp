#pragma once

#include <string>
#include <vector>

#include "collectives/algorithms/choice.hpp"
#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// What a library calls an algorithm.
struct LibraryName {
  Family family = Family::openmpi;
  std::string name;
  std::optional<int> number;
  int since = 0;            ///< First version that has it, as in `Library`.
  std::string_view vendor;  ///< As in `Library`.
};

struct Algorithm {
  enum Trait : std::uint16_t {
    keeps_order = 1,  ///< Right for operations that do not commute.
    segments = 2,     ///< Takes a segment size.
    fans_out = 4,     ///< Takes a number of chains, a radix or a number of leaders.
    two_ranks = 8,    ///< Runs on two ranks only.
    composed = 16,    ///< Takes its phases' algorithms after colons.
    in_network = 32,
    uses_defaults = 64,  ///< Calls the library's other collectives, which choose for themselves.
    wraps = 128,         ///< Its ranges wrap round the vector, so it cannot work on a slice of one.
    rounds_apart = 256,  ///< Each rank adds in an order of its own, so their sums may differ.
    needs_racks = 512,   ///< Its fan-out is the number of nodes in a rack.
  };

  Collective collective = Collective::allreduce;
  std::string name;
  Schedule (*build)(const Problem&) = nullptr;
  int traits = 0;
  std::vector<LibraryName> libraries;
  std::vector<std::string> aliases;
  std::vector<int> fanouts;  ///< Those worth trying. The first runs when none is given.

  [[nodiscard]] bool is(Trait trait) const { return (traits & trait) != 0; }
  /// What it takes when it is given no fan-out.
  [[nodiscard]] int usual_fanout() const { return fanouts.empty() ? 4 : fanouts[0]; }
  /// Null if that version of the library lacks the algorithm.
  [[nodiscard]] const LibraryName* name_in(const Library& library) const;
  /// Why it cannot serve this call at all; nothing if it can.
  [[nodiscard]] std::optional<std::string> objection_to(const Problem& problem) const;
};

const std::vector<Algorithm>& catalogue();

/// Finds an algorithm by the library's name or number for it, by ours, or by an alias. Null if
/// none.
const Algorithm* find_algorithm(Collective collective, std::string_view name,
                                const Library& library = {});

/// As `find_algorithm`, but throws with a suggestion.
const Algorithm& require_algorithm(Collective collective, std::string_view name,
                                   const Library& library = {});

/// The schedule that the library runs when asked for `algorithm`, fallbacks included.
/// Compositions name their phases after colons: `two_level:binomial:ring:binomial`.
Schedule build_schedule(const Problem& problem, std::string_view algorithm);

/// For algorithms: the schedule of one part of a composition, which sends even if it is empty.
Schedule build_part(Problem problem, Collective collective, std::string_view algorithm);
Schedule build_part(Problem problem, const Algorithm& entry);

/// For algorithms: what runs in place of one that cannot.
inline Schedule fall_back(const Problem& problem, std::string_view algorithm) {
  Problem plain = problem;
  plain.phase_algorithms.clear();
  return build_part(plain, problem.collective, algorithm);
}

Choice choice_of(const Algorithm& entry, Bytes segment_bytes = 0,
                 std::optional<int> fanout = std::nullopt);

/// Resolves a name, number or alias for the problem's collective and library, and takes the
/// problem's options.
Choice resolve_choice(const Problem& problem, std::string_view name);

/// The algorithm with each segment size and fan-out that is worth trying.
std::vector<Choice> variants_of(const Algorithm& entry);

/// The schedule that the library runs for `choice`, whose options replace the problem's.
Schedule build_schedule(const Problem& problem, const Choice& choice);

}  // namespace collcast
