#include "collectives/algorithms/catalogue.hpp"

#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/defaults.hpp"

namespace collcast {
namespace {

LibraryName ompi(int number, const char* name, int since = 0) {
  return {Family::openmpi, name, number, since};
}
LibraryName mpich(const char* name, int since = 0) {
  return {Family::mpich, name, std::nullopt, since};
}
LibraryName intel(int number, const char* name) { return {Family::intel, name, number}; }
LibraryName ucc(int number, const char* name, int since = 0) {
  return {Family::ucc, name, number, since};
}
LibraryName nccl(const char* name) { return {Family::nccl, name}; }

std::vector<Algorithm> list_algorithms() {
  using namespace algorithms;
  using enum Collective;
  constexpr int ordered = Algorithm::keeps_order;
  constexpr int segments = Algorithm::segments;
  constexpr int fanout = Algorithm::fans_out;
  constexpr int pair = Algorithm::two_ranks;
  constexpr int composed = Algorithm::composed;
  constexpr int offload = Algorithm::in_network;
  constexpr int nested = Algorithm::uses_defaults;
  // clang-format off
  return {
    {allreduce, default_algorithm, library_default, ordered, {}, {"ignore", "auto", "0"}},
    {allreduce, "basic_linear", allreduce_linear, ordered, {ompi(1, "basic_linear")}, {"linear"}},
    {allreduce, "nonoverlapping", allreduce_nonoverlapping, ordered | nested, {ompi(2, "nonoverlapping"), intel(3, "reduce_bcast")}},
    {allreduce, "recursive_doubling", allreduce_recursive_doubling, ordered, {ompi(3, "recursive_doubling"), mpich("recursive_doubling"), intel(1, "recursive_doubling")}},
    {allreduce, "ring", allreduce_ring, 0, {ompi(4, "ring"), mpich("ring", 401), intel(8, "ring"), ucc(4, "ring", 108), nccl("ring")}},
    {allreduce, "segmented_ring", allreduce_segmented_ring, segments, {ompi(5, "segmented_ring")}},
    {allreduce, "rabenseifner", allreduce_rabenseifner, ordered, {ompi(6, "rabenseifner"), mpich("reduce_scatter_allgather"), intel(2, "rabenseifner")}},
    {allreduce, "knomial", allreduce_knomial, segments | fanout, {mpich("tree", 401), intel(9, "knomial")}},
    {allreduce, "recursive_multiplying", allreduce_recursive_multiplying, fanout, {mpich("recursive_multiplying", 403), ucc(0, "knomial")}, {"recexch"}},
    {allreduce, "k_reduce_scatter_allgather", allreduce_k_reduce_scatter_allgather, fanout, {mpich("k_reduce_scatter_allgather", 401), ucc(1, "sra_knomial")}},
    {allreduce, "double_binary_tree", allreduce_double_binary_tree, segments, {ucc(3, "dbt"), nccl("tree")}},
    {allreduce, "two_level", two_level, composed, {}, {"hierarchical", "smp"}},
    {allreduce, "socket_aware", socket_aware, composed},
    {allreduce, "multi_leader", multi_leader, composed | fanout},
    {allreduce, "innetwork_node", innetwork_node, offload, {}, {"innetwork", "sharp", "collnet_chain", "collnet_direct", "nvls"}},
    {allreduce, "innetwork_socket", innetwork_socket, offload | fanout},
    {allreduce, "innetwork_split", innetwork_split, offload | fanout},

    {reduce, default_algorithm, library_default, ordered, {}, {"ignore", "auto", "0"}},
    {reduce, "linear", reduce_linear, ordered, {ompi(1, "linear")}, {"basic_linear"}},
    {reduce, "chain", reduce_chain, segments | fanout, {ompi(2, "chain")}},
    {reduce, "pipeline", reduce_pipeline, segments, {ompi(3, "pipeline"), nccl("ring")}},
    {reduce, "binary", reduce_binary, segments, {ompi(4, "binary")}, {"binary_tree"}},
    {reduce, "binomial", reduce_binomial, segments, {ompi(5, "binomial"), mpich("binomial"), intel(2, "binomial")}},
    {reduce, "in_order_binary", reduce_in_order_binary, ordered | segments, {ompi(6, "in-order_binary")}, {"in_order"}},
    {reduce, "rabenseifner", reduce_rabenseifner, ordered, {ompi(7, "rabenseifner"), mpich("reduce_scatter_gather"), intel(5, "rabenseifner")}},
    {reduce, "knomial", reduce_knomial, segments | fanout, {ompi(8, "knomial", 600), intel(7, "knomial"), ucc(0, "knomial")}},
    {reduce, "k_reduce_scatter_gather", reduce_k_reduce_scatter_gather, fanout, {ucc(2, "srg")}},
    {reduce, "double_binary_tree", reduce_double_binary_tree, segments, {ucc(1, "dbt")}},
    {reduce, "two_level", two_level, composed, {}, {"hierarchical", "smp"}},
    {reduce, "socket_aware", socket_aware, composed},
    {reduce, "innetwork_node", innetwork_node, offload, {}, {"innetwork", "sharp"}},
    {reduce, "innetwork_socket", innetwork_socket, offload | fanout},

    {bcast, default_algorithm, library_default, 0, {}, {"ignore", "auto", "0"}},
    {bcast, "basic_linear", bcast_linear, 0, {ompi(1, "basic_linear")}, {"linear"}},
    {bcast, "chain", bcast_chain, segments | fanout, {ompi(2, "chain")}},
    {bcast, "pipeline", bcast_pipeline, segments, {ompi(3, "pipeline"), nccl("ring")}},
    {bcast, "split_binary_tree", bcast_split_binary_tree, segments, {ompi(4, "split_binary_tree")}, {"split_binary"}},
    {bcast, "binary_tree", bcast_binary_tree, segments, {ompi(5, "binary_tree")}, {"binary"}},
    {bcast, "binomial", bcast_binomial, segments, {ompi(6, "binomial"), mpich("binomial"), intel(1, "binomial")}},
    {bcast, "knomial", bcast_knomial, segments | fanout, {ompi(7, "knomial"), intel(8, "knomial"), ucc(0, "knomial")}},
    {bcast, "scatter_allgather", bcast_scatter_allgather, 0, {ompi(8, "scatter_allgather"), mpich("scatter_recursive_doubling_allgather"), intel(2, "scatter_recursive_doubling")}},
    {bcast, "scatter_allgather_ring", bcast_scatter_allgather_ring, 0, {ompi(9, "scatter_allgather_ring"), mpich("scatter_ring_allgather"), intel(3, "scatter_ring")}},
    {bcast, "two_level", two_level, composed, {}, {"hierarchical", "smp"}},
    {bcast, "socket_aware", socket_aware, composed},
    {bcast, "innetwork_node", innetwork_node, offload, {}, {"innetwork", "sharp"}},
    {bcast, "innetwork_socket", innetwork_socket, offload | fanout},

    {barrier, default_algorithm, library_default, 0, {}, {"ignore", "auto", "0"}},
    {barrier, "linear", barrier_linear, 0, {ompi(1, "linear")}, {"basic_linear"}},
    {barrier, "double_ring", barrier_double_ring, 0, {ompi(2, "double_ring")}},
    {barrier, "recursive_doubling", barrier_recursive_doubling, 0, {ompi(3, "recursive_doubling")}},
    {barrier, "bruck", barrier_bruck, 0, {ompi(4, "bruck"), mpich("dissemination"), intel(1, "dissemination")}},
    {barrier, "two_proc", barrier_bruck, pair, {ompi(5, "two_proc")}},
    {barrier, "tree", barrier_tree, 0, {ompi(6, "tree"), intel(5, "binomial_gather_scatter")}},
    {barrier, "innetwork_node", innetwork_node, offload, {}, {"innetwork", "sharp"}},
    {barrier, "innetwork_socket", innetwork_socket, offload | fanout},

    {scatter, default_algorithm, library_default, 0, {}, {"ignore", "auto", "0"}},
    {scatter, "basic_linear", scatter_linear, 0, {ompi(1, "basic_linear")}, {"linear"}},
    {scatter, "binomial", scatter_binomial, 0, {ompi(2, "binomial"), mpich("binomial")}},
    {scatter, "linear_nb", scatter_linear_nb, 0, {ompi(3, "linear_nb")}},

    {gather, default_algorithm, library_default, 0, {}, {"ignore", "auto", "0"}},
    {gather, "basic_linear", gather_linear, 0, {ompi(1, "basic_linear")}, {"linear"}},
    {gather, "binomial", gather_binomial, 0, {ompi(2, "binomial"), mpich("binomial")}},
    {gather, "linear_sync", gather_linear_sync, segments, {ompi(3, "linear_sync")}, {"linear_synch"}},

    {allgather, default_algorithm, library_default, 0, {}, {"ignore", "auto", "0"}},
    {allgather, "linear", allgather_linear, nested, {ompi(1, "linear")}, {"basic_linear"}},
    {allgather, "bruck", allgather_bruck, 0, {ompi(2, "bruck"), mpich("brucks")}},
    {allgather, "recursive_doubling", allgather_recursive_doubling, 0, {ompi(3, "recursive_doubling"), mpich("recursive_doubling")}},
    {allgather, "ring", allgather_ring, 0, {ompi(4, "ring"), mpich("ring"), nccl("ring")}},
    {allgather, "neighbor", allgather_neighbor, 0, {ompi(5, "neighbor")}},
    {allgather, "two_proc", allgather_ring, pair, {ompi(6, "two_proc")}},
    {allgather, "sparbit", allgather_sparbit, 0, {ompi(7, "sparbit", 500)}},

    {alltoall, default_algorithm, library_default, 0, {}, {"ignore", "auto", "0"}},
    {alltoall, "linear", alltoall_linear, 0, {ompi(1, "linear"), mpich("scattered")}, {"basic_linear"}},
    {alltoall, "pairwise", alltoall_pairwise, 0, {ompi(2, "pairwise"), mpich("pairwise")}},
    {alltoall, "modified_bruck", alltoall_bruck, 0, {ompi(3, "modified_bruck"), mpich("brucks")}, {"bruck"}},
    {alltoall, "linear_sync", alltoall_linear, 0, {ompi(4, "linear_sync")}},
    {alltoall, "two_proc", alltoall_pairwise, pair, {ompi(5, "two_proc")}},

    {reduce_scatter, default_algorithm, library_default, ordered, {}, {"ignore", "auto", "0"}},
    {reduce_scatter, "non_overlapping", reduce_scatter_nonoverlapping, ordered | nested, {ompi(1, "non-overlapping")}},
    {reduce_scatter, "recursive_halving", reduce_scatter_recursive_halving, 0, {ompi(2, "recursive_halving"), mpich("recursive_halving")}},
    {reduce_scatter, "ring", reduce_scatter_ring, 0, {ompi(3, "ring"), nccl("ring")}},
    {reduce_scatter, "butterfly", reduce_scatter_butterfly, ordered, {ompi(4, "butterfly")}},

    {pingpong, "send", pingpong_send, pair, {}, {default_algorithm}},
  };
  // clang-format on
}

template <typename Test>
const Algorithm* first_of(Collective collective, const Test& test) {
  for (const Algorithm& algorithm : catalogue()) {
    if (algorithm.collective == collective && test(algorithm)) return &algorithm;
  }
  return nullptr;
}

}  // namespace

const LibraryName* Algorithm::name_in(const Library& library) const {
  const auto found = std::ranges::find(libraries, library.family, &LibraryName::family);
  return found != libraries.end() && found->since <= library.version ? &*found : nullptr;
}

std::optional<std::string> Algorithm::objection_to(const Problem& problem) const {
  if (is(two_ranks) && problem.ranks() != 2) return name + " runs on exactly 2 ranks";
  if (is_reduction(collective) && !problem.commutes() && !is(keeps_order)) {
    return name + " gives wrong results for an operation that does not commute";
  }
  return std::nullopt;
}

const std::vector<Algorithm>& catalogue() {
  static const std::vector<Algorithm> algorithms = list_algorithms();
  return algorithms;
}

const Algorithm* find_algorithm(Collective collective, std::string_view name,
                                const Library& library) {
  name = name.substr(0, name.find(':'));
  const Algorithm* found =
      first_of(collective, [&](const Algorithm& each) { return each.name == name; });
  if (found != nullptr) return found;
  const std::string key = name_key(name);
  const auto spelt = [&](const std::string& other) { return name_key(other) == key; };
  found = first_of(collective, [&](const Algorithm& each) {
    const LibraryName* const own = each.name_in(library);
    return own != nullptr &&
           (spelt(own->name) || (own->number && std::to_string(*own->number) == key));
  });
  if (found != nullptr) return found;
  found = first_of(collective, [&](const Algorithm& each) {
    return spelt(each.name) || std::ranges::any_of(each.aliases, spelt);
  });
  if (found != nullptr) return found;
  return first_of(collective, [&](const Algorithm& each) {
    return std::ranges::any_of(each.libraries, spelt, &LibraryName::name);
  });
}

const Algorithm& require_algorithm(Collective collective, std::string_view name,
                                   const Library& library) {
  if (const Algorithm* const found = find_algorithm(collective, name, library)) return *found;
  std::vector<std::string> known;
  for (const Algorithm& algorithm : catalogue()) {
    if (algorithm.collective == collective) known.push_back(algorithm.name);
  }
  throw unknown_name(name_of(collective) + " algorithm", name, known);
}

Schedule build_part(Problem problem, Collective collective, std::string_view algorithm) {
  problem.collective = collective;
  const Algorithm& entry = require_algorithm(collective, algorithm, problem.library);
  if (problem.ranks() == 1) return Schedule{problem}.named(entry.name);
  return std::move(entry.build(problem).named(entry.name));
}

Schedule build_schedule(const Problem& problem, std::string_view algorithm) {
  problem.check();
  const Algorithm& entry = require_algorithm(problem.collective, algorithm, problem.library);
  if (const auto objection = entry.objection_to(problem)) throw Error(*objection);
  Problem detailed = problem;
  if (const std::size_t colon = algorithm.find(':'); colon != std::string_view::npos) {
    if (!entry.is(Algorithm::composed))
      throw Error(entry.name + " has no phases to name after a colon");
    detailed.phase_algorithms = split(algorithm.substr(colon + 1), ':');
  }
  const bool signals =
      problem.collective == Collective::barrier || problem.collective == Collective::pingpong;
  if (problem.count == 0 && !signals) return Schedule{problem}.named(entry.name);
  return build_part(detailed, problem.collective, entry.name);
}

}  // namespace collcast
