#include "collectives/libraries/ucc/defaults.hpp"

#include <map>

namespace collcast::ucc {
namespace {

constexpr int usual_radix = 4;

/// What `auto` means for the algorithms that scatter: the first radix whose largest power leaves
/// the fewest ranks over. Ranks that share nodes are taken to be bound, as launchers bind them.
int fitting_radix(const Problem& problem) {
  constexpr int first_that_fits = 103;
  if (problem.library.version < first_that_fits) return usual_radix;
  const Layout& layout = problem.layout;
  const Rank on_last_node = layout.ranks_on(layout.nodes() - 1);
  const Rank per_socket = layout.ranks_per_socket > 0 ? layout.ranks_per_socket : on_last_node;
  const bool shares = layout.ranks_per_node > 1;
  const Rank largest =
      std::min(max_fanout, shares ? std::min(per_socket, on_last_node) : layout.ranks);
  int best = 2;
  Rank least_over = max_ranks;
  for (int radix = shares ? 2 : 3; radix <= largest && least_over > 0; ++radix) {
    Rank power = 1;
    while (power <= layout.ranks / radix) power *= radix;
    if (layout.ranks % power < least_over) {
      least_over = layout.ranks % power;
      best = radix;
    }
  }
  return best;
}

}  // namespace

Picks default_picks(const Problem& problem) {
  constexpr int first_with_srg = 104;
  if (!problem.commutes()) return {};
  switch (problem.collective) {
    case Collective::allreduce:
      return {{"recursive_multiplying", 4 * kibibyte, usual_radix},
              {"k_reduce_scatter_allgather", any_size, fitting_radix(problem)}};
    case Collective::reduce:
      return {{"knomial", problem.library.version < first_with_srg ? any_size : 32 * kibibyte,
               usual_radix},
              {"k_reduce_scatter_gather", any_size, usual_radix}};
    case Collective::bcast:
      return {{"knomial", problem.ranks() == 2 ? any_size : 32 * kibibyte, usual_radix},
              {"scatter_allgather"}};
    default:
      return {};
  }
}

int own_radix(const Problem& problem, const Algorithm& entry) {
  return entry.name == "k_reduce_scatter_allgather" ? fitting_radix(problem) : usual_radix;
}

std::optional<std::string> radix_variable(Collective collective, const std::string& algorithm) {
  static const std::map<std::string, std::string> infixes = {{"knomial", "_KN"},
                                                             {"sra_knomial", "_SRA_KN"},
                                                             {"sag_knomial", "_SAG_KN"},
                                                             {"srg", "_SRG_KN"}};
  const auto infix = infixes.find(algorithm);
  if (infix == infixes.end()) return std::nullopt;
  return "UCC_TL_UCP_" + in_capitals(collective) + infix->second + "_RADIX";
}

}  // namespace collcast::ucc
