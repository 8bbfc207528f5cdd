#include "collectives/algorithms/catalogue.hpp"

#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/defaults.hpp"
#include "collectives/libraries/implementation.hpp"

namespace collcast {
namespace {

Algorithm row(Collective collective, const char* name, Schedule (*build)(const Problem&),
              int traits, std::vector<std::string> aliases = {}, std::vector<int> fanouts = {}) {
  return {collective, name, build, traits, {}, std::move(aliases), std::move(fanouts)};
}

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
  constexpr int apart = Algorithm::rounds_apart;
  constexpr int racks = Algorithm::needs_racks | fanout;
  // clang-format off
  return {
    row(allreduce, default_algorithm, library_default, ordered, {"ignore", "auto", "0"}),
    row(allreduce, "basic_linear", allreduce_linear, ordered, {"linear"}),
    row(allreduce, "nonoverlapping", allreduce_nonoverlapping, ordered | nested),
    row(allreduce, "recursive_doubling", allreduce_recursive_doubling, ordered),
    row(allreduce, "ring", allreduce_ring, 0),
    row(allreduce, "segmented_ring", allreduce_segmented_ring, segments),
    row(allreduce, "rabenseifner", allreduce_rabenseifner, ordered),
    row(allreduce, "knomial", allreduce_knomial, segments | fanout, {}, {4, 8}),
    row(allreduce, "recursive_multiplying", allreduce_recursive_multiplying, fanout | apart, {"recexch"}, {4, 8}),
    row(allreduce, "k_reduce_scatter_allgather", allreduce_k_reduce_scatter_allgather, fanout, {}, {4, 8}),
    row(allreduce, "double_binary_tree", allreduce_double_binary_tree, segments),
    row(allreduce, "allgather_reduce", allreduce_allgather_reduce, nested | apart),
    row(allreduce, "circulant", allreduce_circulant, Algorithm::wraps),
    row(allreduce, "two_level", two_level, composed, {"hierarchical", "smp"}),
    row(allreduce, "socket_aware", socket_aware, composed),
    row(allreduce, "multi_leader", multi_leader, composed | fanout, {}, {4, 8}),
    row(allreduce, "rack_aware", rack_aware, composed | racks),
    row(allreduce, "innetwork_node", innetwork_node, offload, {"innetwork", "sharp", "collnet_chain", "collnet_direct", "nvls"}),
    row(allreduce, "innetwork_socket", innetwork_socket, offload | fanout),
    row(allreduce, "innetwork_split", innetwork_split, offload | fanout),

    row(reduce, default_algorithm, library_default, ordered, {"ignore", "auto", "0"}),
    row(reduce, "linear", reduce_linear, ordered, {"basic_linear"}),
    row(reduce, "chain", reduce_chain, segments | fanout, {}, {4, 2}),
    row(reduce, "pipeline", reduce_pipeline, segments),
    row(reduce, "binary", reduce_binary, segments, {"binary_tree"}),
    row(reduce, "binomial", reduce_binomial, segments),
    row(reduce, "in_order_binary", reduce_in_order_binary, ordered | segments, {"in_order"}),
    row(reduce, "rabenseifner", reduce_rabenseifner, ordered),
    row(reduce, "knomial", reduce_knomial, segments | fanout, {}, {4, 8}),
    row(reduce, "k_reduce_scatter_gather", reduce_k_reduce_scatter_gather, fanout, {}, {4, 8}),
    row(reduce, "double_binary_tree", reduce_double_binary_tree, segments),
    row(reduce, "two_level", two_level, composed, {"hierarchical", "smp"}),
    row(reduce, "socket_aware", socket_aware, composed),
    row(reduce, "rack_aware", rack_aware, composed | racks),
    row(reduce, "innetwork_node", innetwork_node, offload, {"innetwork", "sharp"}),
    row(reduce, "innetwork_socket", innetwork_socket, offload | fanout),

    row(bcast, default_algorithm, library_default, 0, {"ignore", "auto", "0"}),
    row(bcast, "basic_linear", bcast_linear, 0, {"linear"}),
    row(bcast, "chain", bcast_chain, segments | fanout, {}, {4, 2}),
    row(bcast, "pipeline", bcast_pipeline, segments),
    row(bcast, "split_binary_tree", bcast_split_binary_tree, segments, {"split_binary"}),
    row(bcast, "binary_tree", bcast_binary_tree, segments, {"binary"}),
    row(bcast, "binomial", bcast_binomial, segments),
    row(bcast, "knomial", bcast_knomial, segments | fanout, {}, {4, 8}),
    row(bcast, "scatter_allgather", bcast_scatter_allgather, 0),
    row(bcast, "scatter_allgather_ring", bcast_scatter_allgather_ring, 0),
    row(bcast, "two_level", two_level, composed, {"hierarchical", "smp"}),
    row(bcast, "socket_aware", socket_aware, composed),
    row(bcast, "rack_aware", rack_aware, composed | racks),
    row(bcast, "innetwork_node", innetwork_node, offload, {"innetwork", "sharp"}),
    row(bcast, "innetwork_socket", innetwork_socket, offload | fanout),

    row(barrier, default_algorithm, library_default, 0, {"ignore", "auto", "0"}),
    row(barrier, "linear", barrier_linear, 0, {"basic_linear"}),
    row(barrier, "double_ring", barrier_double_ring, 0),
    row(barrier, "recursive_doubling", barrier_recursive_doubling, 0),
    row(barrier, "bruck", barrier_bruck, 0),
    row(barrier, "two_proc", barrier_bruck, pair),
    row(barrier, "tree", barrier_tree, 0),
    row(barrier, "innetwork_node", innetwork_node, offload, {"innetwork", "sharp"}),
    row(barrier, "innetwork_socket", innetwork_socket, offload | fanout),

    row(scatter, default_algorithm, library_default, 0, {"ignore", "auto", "0"}),
    row(scatter, "basic_linear", scatter_linear, 0, {"linear"}),
    row(scatter, "binomial", scatter_binomial, 0),
    row(scatter, "linear_nb", scatter_linear_nb, 0),

    row(gather, default_algorithm, library_default, 0, {"ignore", "auto", "0"}),
    row(gather, "basic_linear", gather_linear, 0, {"linear"}),
    row(gather, "binomial", gather_binomial, 0),
    row(gather, "linear_sync", gather_linear_sync, segments, {"linear_synch"}),

    row(allgather, default_algorithm, library_default, 0, {"ignore", "auto", "0"}),
    row(allgather, "linear", allgather_linear, nested, {"basic_linear"}),
    row(allgather, "bruck", allgather_bruck, fanout, {"bruck_k_fanout"}),
    row(allgather, "recursive_doubling", allgather_recursive_doubling, 0),
    row(allgather, "ring", allgather_ring, 0),
    row(allgather, "neighbor", allgather_neighbor, 0),
    row(allgather, "two_proc", allgather_ring, pair),
    row(allgather, "sparbit", allgather_sparbit, 0),
    row(allgather, "direct_messaging", allgather_direct, 0),

    row(alltoall, default_algorithm, library_default, 0, {"ignore", "auto", "0"}),
    row(alltoall, "linear", alltoall_linear, 0, {"basic_linear"}),
    row(alltoall, "pairwise", alltoall_pairwise, 0),
    row(alltoall, "modified_bruck", alltoall_bruck, 0, {"bruck"}),
    row(alltoall, "linear_sync", alltoall_linear_sync, fanout),
    row(alltoall, "two_proc", alltoall_pairwise, pair),
    row(alltoall, "node_aware", alltoall_node_aware, composed | fanout, {"locality_aware"}, {1, 4}),
    row(alltoall, "hierarchical", alltoall_hierarchical, composed | fanout, {}, {1, 4}),
    row(alltoall, "multi_leader", alltoall_multi_leader, composed | fanout, {}, {4, 8}),

    row(reduce_scatter, default_algorithm, library_default, ordered, {"ignore", "auto", "0"}),
    row(reduce_scatter, "non_overlapping", reduce_scatter_nonoverlapping, ordered | nested),
    row(reduce_scatter, "recursive_halving", reduce_scatter_recursive_halving, 0),
    row(reduce_scatter, "ring", reduce_scatter_ring, 0),
    row(reduce_scatter, "butterfly", reduce_scatter_butterfly, ordered),
    row(reduce_scatter, "pairwise", reduce_scatter_pairwise, 0),
    row(reduce_scatter, "circulant", reduce_scatter_circulant, Algorithm::wraps),

    row(pingpong, "send", pingpong_send, pair, {default_algorithm}),
  };
  // clang-format on
}

std::vector<Algorithm> with_library_names(std::vector<Algorithm> algorithms) {
  for (const Implementation* const library : implementations()) {
    const Library& usual = library->identity.usual;
    for (const Implementation::Naming& naming : library->names()) {
      const auto entry = std::ranges::find_if(algorithms, [&](const Algorithm& each) {
        return each.collective == naming.collective && each.name == naming.ours;
      });
      if (entry == algorithms.end())
        throw Error(usual.name() + " names an unknown algorithm, " + std::string(naming.ours));
      entry->libraries.push_back(
          {usual.family, std::string(naming.own), naming.number, naming.since, usual.vendor});
    }
  }
  return algorithms;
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
  const auto found = std::ranges::find_if(libraries, [&](const LibraryName& own) {
    return own.family == library.family && own.vendor == library.vendor;
  });
  return found != libraries.end() && found->since <= library.version ? &*found : nullptr;
}

std::optional<std::string> Algorithm::objection_to(const Problem& problem) const {
  if (is(two_ranks) && problem.ranks() != 2) return name + " runs on exactly 2 ranks";
  if (is_reduction(collective) && !problem.commutes() && !is(keeps_order)) {
    return name + " gives wrong results for an operation that does not commute";
  }
  return implementation_of(problem.library).objection_to(*this, problem);
}

const std::vector<Algorithm>& catalogue() {
  static const std::vector<Algorithm> algorithms = with_library_names(list_algorithms());
  return algorithms;
}

const Algorithm* find_algorithm(Collective collective, std::string_view name,
                                const Library& library) {
  name = name.substr(0, name.find(':'));
  for (const Algorithm& each : implementation_of(library).gpu_algorithms()) {
    const auto is_named = [&](const std::string& other) {
      return name_key(other) == name_key(name);
    };
    if (each.collective == collective &&
        (is_named(each.name) || std::ranges::any_of(each.aliases, is_named)))
      return &each;
  }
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
  for (const auto* const list : {&implementation_of(library).gpu_algorithms(), &catalogue()}) {
    for (const Algorithm& algorithm : *list) {
      if (algorithm.collective == collective) add_once(known, algorithm.name);
    }
  }
  throw unknown_name(name_of(collective) + " algorithm", name, known);
}

Schedule build_part(Problem problem, const Algorithm& entry) {
  problem.collective = entry.collective;
  if (problem.ranks() == 1) return Schedule{problem}.named(entry.name);
  const Implementation& library = implementation_of(problem.library);
  return std::move(library.build(entry, std::move(problem)).named(entry.name));
}

Schedule build_part(Problem problem, Collective collective, std::string_view algorithm) {
  const Algorithm& entry = require_algorithm(collective, algorithm, problem.library);
  return build_part(std::move(problem), entry);
}

}  // namespace collcast
