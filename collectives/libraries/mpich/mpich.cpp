#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/halving.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/libraries/mpich/defaults.hpp"
#include "collectives/libraries/picks.hpp"

namespace collcast::mpich {
namespace {

/// The variable that holds the radix of a forced Allreduce, which is otherwise 2.
std::optional<std::string> radix_variable(const std::string& algorithm) {
  if (algorithm == "tree") return "MPIR_CVAR_ALLREDUCE_TREE_KVAL";
  if (algorithm == "recursive_multiplying") return "MPIR_CVAR_ALLREDUCE_RECURSIVE_MULTIPLYING_KVAL";
  if (algorithm == "k_reduce_scatter_allgather") return "MPIR_CVAR_ALLREDUCE_RECEXCH_KVAL";
  return std::nullopt;
}

class Mpich : public Implementation {
 public:
  Mpich() : Implementation({{Family::mpich, 400}, "MPICH"}) {}

  [[nodiscard]] std::vector<Naming> names() const override {
    using enum Collective;
    // clang-format off
    return {
      {allreduce, "recursive_doubling", "recursive_doubling"},
      {allreduce, "ring", "ring", {}, 401},
      {allreduce, "rabenseifner", "reduce_scatter_allgather"},
      {allreduce, "knomial", "tree", {}, 401},
      {allreduce, "recursive_multiplying", "recursive_multiplying", {}, 403},
      {allreduce, "k_reduce_scatter_allgather", "k_reduce_scatter_allgather", {}, 401},
      {reduce, "binomial", "binomial"},
      {reduce, "rabenseifner", "reduce_scatter_gather"},
      {bcast, "binomial", "binomial"},
      {bcast, "scatter_allgather", "scatter_recursive_doubling_allgather"},
      {bcast, "scatter_allgather_ring", "scatter_ring_allgather"},
      {barrier, "bruck", "dissemination"},
      {scatter, "binomial", "binomial"},
      {gather, "binomial", "binomial"},
      {allgather, "bruck", "brucks"},
      {allgather, "recursive_doubling", "recursive_doubling"},
      {allgather, "ring", "ring"},
      {alltoall, "linear", "scattered"},
      {alltoall, "pairwise", "pairwise"},
      {alltoall, "modified_bruck", "brucks"},
      {reduce_scatter, "recursive_halving", "recursive_halving"},
      {reduce_scatter, "pairwise", "pairwise"},
    };
    // clang-format on
  }

  [[nodiscard]] Schedule build(const Algorithm& entry, Problem problem) const override {
    constexpr int scattered_batch = 32;
    if (entry.name == "bruck") problem.fanout.reset();
    if (entry.collective == Collective::alltoall && entry.name == "linear") {
      problem.fanout = scattered_batch;
      return algorithms::alltoall_linear_sync(problem);
    }
    if (entry.collective == Collective::reduce && entry.name == "rabenseifner" &&
        !problem.commutes())
      return generic_schedule(problem);
    return entry.name == "rabenseifner" && can_halve(problem) ? by_halving(problem)
                                                              : entry.build(problem);
  }

  /// It packs a buffer before it cuts it. What else an algorithm needs is tested at each call, by
  /// MPICH if the algorithm is forced and by our tree if a rule names it (`preconditions_of`).
  [[nodiscard]] std::optional<Premises> premises_of(const Problem& problem,
                                                    const Choice& choice) const override {
    if (own_name(problem, choice) != nullptr) return Premises{};
    return Implementation::premises_of(problem, choice);
  }

  [[nodiscard]] bool knows_default(const Library& /*library*/,
                                   Collective /*collective*/) const override {
    return true;
  }

  [[nodiscard]] Schedule default_schedule(const Problem& problem) const override {
    return device_serves(problem) ? device_schedule(problem) : generic_schedule(problem);
  }

  /// Only its blocking calls go through cells of shared memory.
  [[nodiscard]] Schedule nonblocking_schedule(const Problem& problem,
                                              bool /*is_in_place*/) const override {
    return problem.layout.nodes() == 1 ? generic_schedule(problem) : default_schedule(problem);
  }

  [[nodiscard]] std::vector<Bytes> switch_points(const Problem& problem) const override {
    return device_serves(problem) ? device_switch_points(problem)
                                  : switch_points_of(generic_picks(problem));
  }

  [[nodiscard]] std::vector<Control> nonblocking_controls() const override {
    using enum Collective;
    return {{allreduce, "ring", "MPIR_CVAR_IALLREDUCE_INTRA_ALGORITHM", "tsp_ring"},
            {allreduce, "rabenseifner", "MPIR_CVAR_IALLREDUCE_INTRA_ALGORITHM",
             "sched_reduce_scatter_allgather"},
            {allreduce, "recursive_doubling", "MPIR_CVAR_IALLREDUCE_INTRA_ALGORITHM",
             "sched_recursive_doubling"},
            {reduce, "binomial", "MPIR_CVAR_IREDUCE_INTRA_ALGORITHM", "sched_binomial"},
            {bcast, "binomial", "MPIR_CVAR_IBCAST_INTRA_ALGORITHM", "sched_binomial"}};
  }

  [[nodiscard]] Forcing forcing() const override { return Forcing::per_launch; }

  [[nodiscard]] Environment forcing_environment(const Problem& problem,
                                                const Choice& choice) const override {
    const LibraryName* const own = own_name(problem, choice);
    if (own == nullptr) return {};
    const std::string prefix = "MPIR_CVAR_" + in_capitals(problem.collective);
    constexpr int first_with_barrier_radix = 401;
    const bool is_renamed =
        own->name == "dissemination" && problem.library.version >= first_with_barrier_radix;
    Environment settings = {
        {prefix + "_INTRA_ALGORITHM", is_renamed ? "k_dissemination" : own->name},
        {prefix + "_DEVICE_COLLECTIVE", "0"}};
    if (const auto variable = radix_variable(own->name))
      settings[*variable] = std::to_string(radix_of(choice.applied_to(problem)));
    if (own->name == "tree") {
      settings[prefix + "_TREE_TYPE"] = "knomial_1";
      settings[prefix + "_TREE_PIPELINE_CHUNK_SIZE"] = std::to_string(choice.segment_bytes);
    }
    return settings;
  }

  [[nodiscard]] std::optional<TableFormat> table_format(const Library& /*library*/) const override {
    return TableFormat::mpich;
  }

  [[nodiscard]] std::vector<Collective> also_governed(const Problem& problem) const override {
    if (!rules_reach_leaders(problem.library) || problem.layout.ranks_per_node == 1) return {};
    return {problem.collective};
  }
};

}  // namespace

const Implementation& implementation() {
  static const Mpich library;
  return library;
}

}  // namespace collcast::mpich
