#include "collectives/libraries/implementation.hpp"
#include "collectives/libraries/openmpi/defaults.hpp"
#include "collectives/libraries/picks.hpp"

namespace collcast::openmpi {
namespace {

/// The largest header that counts against an eager limit, from 4.1 to 5.0.
constexpr Bytes header_bytes = 80;

/// The setting that gives a forced algorithm its fan-out, after `coll_tuned_COLLECTIVE_algorithm`.
std::string fanout_suffix(const Algorithm& entry) {
  switch (entry.collective) {
    case Collective::allgather:
      return "_tree_fanout";
    case Collective::alltoall:
      return "_max_requests";
    case Collective::bcast:
      return entry.name == "knomial" ? "_knomial_radix" : "_chain_fanout";
    default:
      return "_chain_fanout";
  }
}

/// The communicator's own Allgather of the vectors, with the cost of combining all that arrives.
/// Its ranges lie in a buffer of P vectors.
Schedule through_own_allgather(const Problem& problem) {
  Problem flat = problem;
  flat.layout = {.ranks = problem.ranks()};
  Schedule schedule{.problem = problem, .is_provable = false};
  schedule.embed(build_part(flat, Collective::allgather, default_algorithm));
  for (Phase& phase : schedule.phases) {
    if (auto* const steps = std::get_if<Steps>(&phase.rule)) {
      steps->move = [kept = steps->move](std::int64_t step, Rank lane, Rank member) {
        Move move = kept(step, lane, member);
        move.arrival = Arrival::reduce_left;
        return move;
      };
    }
  }
  return schedule;
}

class OpenMpi : public Implementation {
 public:
  OpenMpi() : Implementation({{Family::openmpi, 401}, "Open MPI"}) {}

  [[nodiscard]] std::vector<Naming> names() const override {
    using enum Collective;
    // clang-format off
    return {
      {allreduce, "basic_linear", "basic_linear", 1},
      {allreduce, "nonoverlapping", "nonoverlapping", 2},
      {allreduce, "recursive_doubling", "recursive_doubling", 3},
      {allreduce, "ring", "ring", 4},
      {allreduce, "segmented_ring", "segmented_ring", 5},
      {allreduce, "rabenseifner", "rabenseifner", 6},
      {allreduce, "allgather_reduce", "allgather_reduce", 7, 600},
      {reduce, "linear", "linear", 1},
      {reduce, "chain", "chain", 2},
      {reduce, "pipeline", "pipeline", 3},
      {reduce, "binary", "binary", 4},
      {reduce, "binomial", "binomial", 5},
      {reduce, "in_order_binary", "in-order_binary", 6},
      {reduce, "rabenseifner", "rabenseifner", 7},
      {reduce, "knomial", "knomial", 8, 600},
      {bcast, "basic_linear", "basic_linear", 1},
      {bcast, "chain", "chain", 2},
      {bcast, "pipeline", "pipeline", 3},
      {bcast, "split_binary_tree", "split_binary_tree", 4},
      {bcast, "binary_tree", "binary_tree", 5},
      {bcast, "binomial", "binomial", 6},
      {bcast, "knomial", "knomial", 7},
      {bcast, "scatter_allgather", "scatter_allgather", 8},
      {bcast, "scatter_allgather_ring", "scatter_allgather_ring", 9},
      {barrier, "linear", "linear", 1},
      {barrier, "double_ring", "double_ring", 2},
      {barrier, "recursive_doubling", "recursive_doubling", 3},
      {barrier, "bruck", "bruck", 4},
      {barrier, "two_proc", "two_proc", 5},
      {barrier, "tree", "tree", 6},
      {scatter, "basic_linear", "basic_linear", 1},
      {scatter, "binomial", "binomial", 2},
      {scatter, "linear_nb", "linear_nb", 3},
      {gather, "basic_linear", "basic_linear", 1},
      {gather, "binomial", "binomial", 2},
      {gather, "linear_sync", "linear_sync", 3},
      {allgather, "linear", "linear", 1},
      {allgather, "bruck", "bruck", 2},
      {allgather, "recursive_doubling", "recursive_doubling", 3},
      {allgather, "ring", "ring", 4},
      {allgather, "neighbor", "neighbor", 5},
      {allgather, "two_proc", "two_proc", 6},
      {allgather, "sparbit", "sparbit", 7, 500},
      {allgather, "direct_messaging", "direct-messaging", 8, 600},
      {alltoall, "linear", "linear", 1},
      {alltoall, "pairwise", "pairwise", 2},
      {alltoall, "modified_bruck", "modified_bruck", 3},
      {alltoall, "linear_sync", "linear_sync", 4},
      {alltoall, "two_proc", "two_proc", 5},
      {reduce_scatter, "non_overlapping", "non-overlapping", 1},
      {reduce_scatter, "recursive_halving", "recursive_halving", 2},
      {reduce_scatter, "ring", "ring", 3},
      {reduce_scatter, "butterfly", "butterfly", 4},
    };
    // clang-format on
  }

  [[nodiscard]] Habits habits() const override {
    return {.binomial_starts_nearest = true, .falls_back_to_linear = true};
  }

  [[nodiscard]] Schedule build(const Algorithm& entry, Problem problem) const override {
    if (ignores_segments(problem.library, entry)) problem.segment_bytes = 0;
    if (ignores_fanout(problem.library, entry)) problem.fanout.reset();
    if (entry.name == "allgather_reduce" && entry.name_in(problem.library) != nullptr)
      return through_own_allgather(problem);
    return entry.build(problem);
  }

  /// It tests nothing before it runs a forced algorithm, and cuts buffers by their elements. Its
  /// sparbit also takes a block's length from the send count, which is ignored in place.
  [[nodiscard]] std::optional<Premises> premises_of(const Problem& problem,
                                                    const Choice& choice) const override {
    if (choice.algorithm == "sparbit") return std::nullopt;
    return Implementation::premises_of(problem, choice);
  }

  [[nodiscard]] bool knows_default(const Library& library,
                                   Collective /*collective*/) const override {
    return library.version >= first_with_these_tables;
  }

  [[nodiscard]] Schedule default_schedule(const Problem& problem) const override {
    return han_splits(problem) ? han_schedule(problem) : build_pick(problem, tuned_picks(problem));
  }

  [[nodiscard]] Schedule nonblocking_schedule(const Problem& problem,
                                              bool is_in_place) const override {
    return libnbc_schedule(problem, is_in_place);
  }

  [[nodiscard]] std::vector<Bytes> switch_points(const Problem& problem) const override {
    return han_splits(problem) ? han_switch_points(problem)
                               : switch_points_of(tuned_picks(problem));
  }

  [[nodiscard]] std::string assumed_default(const Problem& /*problem*/) const override {
    return "that of 4.1 is assumed";
  }

  /// Its chains cut a buffer by the elements of each rank's own datatype, so they are left out.
  [[nodiscard]] std::vector<Control> nonblocking_controls() const override {
    using enum Collective;
    // Before 4.1.2 the ring gives wrong sums in place.
    return {{allreduce, "ring", "coll_libnbc_iallreduce_algorithm", "", 1, {4, 1, 2}},
            {allreduce, "rabenseifner", "coll_libnbc_iallreduce_algorithm", "", 3, {4, 1, 2}},
            {allreduce, "recursive_doubling", "coll_libnbc_iallreduce_algorithm", "", 4, {4, 1, 2}},
            {reduce, "binomial", "coll_libnbc_ireduce_algorithm", "", 2},
            {bcast, "basic_linear", "coll_libnbc_ibcast_algorithm", "", 1},
            {bcast, "binomial", "coll_libnbc_ibcast_algorithm", "", 2},
            {bcast, "knomial", "coll_libnbc_ibcast_algorithm", "", 4}};
  }

  [[nodiscard]] Forcing forcing() const override { return Forcing::per_communicator; }

  [[nodiscard]] Environment forcing_environment(const Problem& problem,
                                                const Choice& choice) const override {
    const LibraryName* const own = own_name(problem, choice);
    if (own == nullptr) return {};
    const Algorithm& entry = *choice.resolved(problem.collective, problem.library).entry;
    const std::string prefix = "OMPI_MCA_coll_tuned_" + name_of(problem.collective) + "_algorithm";
    Environment settings = {{"OMPI_MCA_coll_tuned_use_dynamic_rules", "1"},
                            {prefix, std::to_string(own->number.value_or(0))}};
    if (choice.segment_bytes > 0 && entry.is(Algorithm::segments))
      settings[prefix + "_segmentsize"] = std::to_string(choice.segment_bytes);
    if (entry.is(Algorithm::fans_out) && !ignores_fanout(problem.library, entry))
      settings[prefix + fanout_suffix(entry)] = std::to_string(fanout_in_effect(entry, choice));
    if (han_serves(problem.library, problem.collective))
      settings.insert(hand_over_setting(problem.collective));
    return settings;
  }

  [[nodiscard]] Environment eager_limit_environment(const Library& library,
                                                    const EagerLimit& eager) const override {
    const Path path = eager.path;
    const Bytes limit = eager.bytes;
    // Each transport has its own limit, and to raise that of one must not lower another's.
    const Bytes usual = eager.is_lowered ? 0 : (path == Path::between_nodes ? 64 : 4) * kibibyte;
    const std::string with_header = std::to_string(std::max(limit + header_bytes, usual));
    const std::string transport = path == Path::between_nodes        ? "tcp"
                                  : library.version < first_with_han ? "vader"
                                                                     : "sm";
    Environment settings = {{"OMPI_MCA_btl_" + transport + "_eager_limit", with_header}};
    // An eager message must fit one fragment, which by default is of this size.
    if (limit + header_bytes > (path == Path::between_nodes ? 128 : 32) * kibibyte)
      settings["OMPI_MCA_btl_" + transport + "_max_send_size"] = with_header;
    if (path == Path::between_nodes) {
      settings["UCX_RNDV_THRESH"] = std::to_string(limit + 1);
      settings["FI_CXI_RDZV_THRESHOLD"] = std::to_string(limit);
    }
    return settings;
  }

  [[nodiscard]] Environment fast_transport_environment(const Library& /*library*/) const override {
    return {{"OMPI_MCA_btl", "^tcp"}, {"UCX_TLS", "^tcp"}};
  }

  [[nodiscard]] Environment root_environment() const override {
    return {{"OMPI_ALLOW_RUN_AS_ROOT", "1"}, {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"}};
  }

  /// Other launchers pass the whole environment on, and to `srun` -x means something else.
  [[nodiscard]] std::vector<std::string> forwarding_arguments(
      std::string_view launcher, const Environment& environment) const override {
    const std::string_view program = launcher.substr(launcher.rfind('/') + 1);
    constexpr std::array own_launchers = {"mpirun", "mpiexec", "orterun", "prterun"};
    std::vector<std::string> arguments;
    if (std::ranges::none_of(own_launchers,
                             [&](const char* own) { return program.starts_with(own); }))
      return arguments;
    for (const auto& setting : environment)
      arguments.insert(arguments.end(), {"-x", setting.first});
    return arguments;
  }

  [[nodiscard]] std::optional<TableFormat> table_format(const Library& library) const override {
    return library.version >= first_with_json ? TableFormat::openmpi_json : TableFormat::openmpi;
  }

  [[nodiscard]] std::vector<Choice> table_choices(const Library& library,
                                                  const Algorithm& entry) const override {
    std::vector<Choice> choices;
    for (Choice choice : variants_of(entry)) {
      if (ignores_segments(library, entry)) choice.segment_bytes = 0;
      if (!rule_sets_fanout(library, entry)) choice.fanout.reset();
      if (std::ranges::count(choices, choice) == 0) choices.push_back(choice);
    }
    if (entry.name == "bruck" && rule_sets_fanout(library, entry))
      return {choice_of(entry, 0, 2), choice_of(entry, 0, 4)};
    return choices;
  }

  /// Where tuned has rules for Gather, Scatter, Allgather or Alltoall, it takes each call's size
  /// from the send arguments, even on a rank where MPI says that they are ignored
  /// (coll_tuned_decision_dynamic.c). A datatype that was never set crashes that rank, and counts
  /// that differ give the ranks different algorithms.
  [[nodiscard]] Premises premises_of_rules(Collective collective) const override {
    return is_sized_by_send_arguments(collective) ? Premises{Premise::same_datatypes} : Premises{};
  }

  [[nodiscard]] std::vector<Collective> also_governed(const Problem& problem) const override {
    using enum Collective;
    // Even without han, some of tuned's own algorithms call Reduce and Bcast.
    const bool has_han =
        han_serves(problem.library, problem.collective) && problem.layout.ranks_per_node > 1;
    if (problem.collective == reduce && !has_han) return {allreduce, reduce_scatter};
    if (problem.collective == bcast && !has_han) return {allreduce};
    if (!has_han || problem.collective == allreduce) return {};
    if (problem.collective == reduce) return {allreduce, reduce, reduce_scatter};
    if (problem.collective == bcast) return {allreduce, bcast, allgather};
    if (problem.collective == gather) return {gather, allgather};
    return {problem.collective};
  }
};

}  // namespace

const Implementation& implementation() {
  static const OpenMpi library;
  return library;
}

}  // namespace collcast::openmpi
