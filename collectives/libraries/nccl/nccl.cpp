// NCCL, and AMD's RCCL, which has the same algorithms and settings.
#include "collectives/algorithms/defaults.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/libraries/nccl/own_model.hpp"
#include "collectives/libraries/nccl/settings.hpp"
#include "collectives/libraries/picks.hpp"

namespace collcast::nccl {
namespace {

bool has_kernels(Collective collective) {
  return serves(Pattern::ring, collective) || serves(Pattern::point_to_point, collective);
}

/// On a machine without GPUs, what comes nearest among the algorithms that hosts run.
Schedule on_hosts(Pattern pattern, const Problem& problem) {
  const auto run = [&](const char* name) {
    return build_part(problem, require_algorithm(problem.collective, name));
  };
  if (pattern == Pattern::point_to_point) return run("linear");
  if (pattern == Pattern::tree || pattern == Pattern::nvls_tree) return run("double_binary_tree");
  if (problem.collective == Collective::bcast || problem.collective == Collective::reduce)
    return run("pipeline");
  return run(pattern == Pattern::ring || problem.collective != Collective::allreduce
                 ? "ring"
                 : "innetwork_node");
}

/// With no protocol asked for, an algorithm runs under the one that NCCL expects to be fastest.
template <Pattern pattern>
Schedule build_kernel(const Problem& problem) {
  if (!problem.gpus) return on_hosts(pattern, problem);
  const KernelKind asked{pattern, problem.protocol.value_or(Protocol::simple)};
  return kernel_schedule(own_choice(problem, pattern).value_or(asked), problem);
}

std::vector<Algorithm> list_gpu_algorithms() {
  std::vector<Algorithm> entries;
  const auto add = [&]<Pattern pattern>(int traits, const std::vector<std::string>& aliases) {
    const bool is_alltoall = pattern == Pattern::point_to_point;
    const std::string name = is_alltoall ? "linear" : name_of(pattern);
    for (const Collective collective : all_collectives) {
      if (!serves(pattern, collective)) continue;
      entries.push_back({collective,
                         name,
                         build_kernel<pattern>,
                         traits,
                         {{Family::nccl, name, std::nullopt, first_version(pattern)}},
                         aliases});
    }
  };
  add.operator()<Pattern::ring>(0, {});
  add.operator()<Pattern::tree>(0, {"double_binary_tree"});
  add.operator()<Pattern::collnet_chain>(Algorithm::in_network, {});
  add.operator()<Pattern::collnet_direct>(Algorithm::in_network, {});
  add.operator()<Pattern::nvls>(Algorithm::in_network, {});
  add.operator()<Pattern::nvls_tree>(0, {});
  add.operator()<Pattern::point_to_point>(0, {});
  for (Algorithm& entry : entries) {
    if (entry.collective == Collective::bcast || entry.collective == Collective::reduce)
      entry.aliases = {"pipeline"};
  }
  for (const Collective collective : all_collectives) {
    if (has_kernels(collective))
      entries.push_back({collective, default_algorithm, library_default, Algorithm::keeps_order});
  }
  return entries;
}

class Nccl : public Implementation {
 public:
  Nccl() : Implementation({{Family::nccl, 230}, "NCCL"}) {}

  [[nodiscard]] std::vector<Naming> names() const override {
    using enum Collective;
    // clang-format off
    return {
      {allreduce, "ring", "ring"},
      {allreduce, "double_binary_tree", "tree"},
      {reduce, "pipeline", "ring"},
      {bcast, "pipeline", "ring"},
      {allgather, "ring", "ring"},
      {reduce_scatter, "ring", "ring"},
    };
    // clang-format on
  }

  [[nodiscard]] const std::vector<Algorithm>& gpu_algorithms() const override {
    static const std::vector<Algorithm> entries = list_gpu_algorithms();
    return entries;
  }

  [[nodiscard]] std::optional<std::string> objection_to(const Algorithm& entry,
                                                        const Problem& problem) const override {
    if (!problem.gpus) return std::nullopt;
    if (is_reduction(problem.collective) && !problem.commutes())
      return "NCCL has no operation that does not commute";
    if (entry.name == default_algorithm) {
      if (own_choice(problem)) return std::nullopt;
      return "NCCL has no " + name_of(problem.collective) + " under the protocol " +
             name_of(problem.protocol.value_or(Protocol::simple));
    }
    const std::optional<Pattern> pattern = pattern_of(entry);
    if (!pattern)
      return "NCCL has no " + entry.name + "; for MPI on these GPUs, give --library openmpi";
    return obstacle_to({*pattern, problem.protocol.value_or(Protocol::simple)}, problem);
  }

  [[nodiscard]] bool knows_default(const Library& /*library*/,
                                   Collective collective) const override {
    return has_kernels(collective);
  }

  [[nodiscard]] Schedule default_schedule(const Problem& problem) const override {
    const std::optional<KernelKind> kernel = own_choice(problem);
    if (!kernel || !problem.commutes()) return Implementation::default_schedule(problem);
    if (problem.gpus) return kernel_schedule(*kernel, problem);
    return on_hosts(kernel->pattern == Pattern::nvls ? Pattern::ring : kernel->pattern, problem);
  }

  [[nodiscard]] std::vector<Bytes> switch_points(const Problem& problem) const override {
    return has_kernels(problem.collective) ? own_switch_points(problem)
                                           : Implementation::switch_points(problem);
  }

  /// Above 8 ranks NCCL keeps fp8 off the ring, whose long chain of sums loses precision. It does
  /// so by scaling the ring's costs, and with them the mark by which it rules LL128 out where that
  /// can corrupt data (`updateCollCostTable`). Neither a variable nor a tuner file can name a
  /// datatype.
  [[nodiscard]] std::optional<Premises> premises_of(const Problem& problem,
                                                    const Choice& choice) const override {
    constexpr Rank most_ranks_on_fp8_ring = 8;
    const bool minds_fp8 = pattern_of(problem.collective, choice) == Pattern::ring &&
                           problem.ranks() > most_ranks_on_fp8_ring &&
                           (is_reduction(problem.collective) ||
                            choice.protocol.value_or(Protocol::ll128) == Protocol::ll128);
    return minds_fp8 ? Premises{Premise::no_fp8} : Premises{};
  }

  [[nodiscard]] Environment forcing_environment(const Problem& problem,
                                                const Choice& choice) const override {
    const bool has_prefix = problem.library.version >= first_with_prefixes;
    const std::string prefix = has_prefix ? setting_name(problem.collective) + ":" : "";
    const std::optional<Pattern> pattern = pattern_of(problem.collective, choice);
    if (pattern == Pattern::point_to_point) return {};
    Environment settings;
    if (pattern) {
      // The others are not there on every communicator, nor for every datatype and operation.
      const bool always_runs = pattern == Pattern::ring || pattern == Pattern::tree;
      const char* const reserve =
          problem.collective == Collective::allreduce ? ",tree,ring" : ",ring";
      settings["NCCL_ALGO"] = prefix + setting_name(*pattern) + (always_runs ? "" : reserve);
      if (uses_collnet(*pattern, problem.layout)) settings[collnet_switch] = "1";
    }
    // Naming LL128 would switch it on even where NCCL knows that it can corrupt data.
    if (choice.protocol && choice.protocol != Protocol::ll128)
      settings["NCCL_PROTO"] = prefix + name_of(*choice.protocol);
    return settings;
  }

  [[nodiscard]] Environment eager_limit_environment(const Library& /*library*/,
                                                    const EagerLimit& /*limit*/) const override {
    return {};
  }

  /// `NCCL_NET` takes one network's exact name, and fails the job on any other fabric.
  [[nodiscard]] Environment fast_transport_environment(const Library& /*library*/) const override {
    return {};
  }

  /// With one GPU in each node these may run by PAT.
  [[nodiscard]] bool takes_rules(const Problem& problem) const override {
    constexpr int first_with_pat = 223;
    return problem.library.version < first_with_pat || problem.layout.ranks_per_node > 1 ||
           (problem.collective != Collective::allgather &&
            problem.collective != Collective::reduce_scatter);
  }

  [[nodiscard]] std::optional<TableFormat> table_format(const Library& /*library*/) const override {
    return TableFormat::nccl;
  }

  /// The algorithm under NCCL's own protocol, and under each if there are several.
  [[nodiscard]] std::vector<Choice> table_choices(const Library& /*library*/,
                                                  const Algorithm& entry) const override {
    std::vector<Choice> choices = {choice_of(entry)};
    const std::optional<Pattern> pattern = pattern_of(entry);
    if (pattern != Pattern::ring && pattern != Pattern::tree) return choices;
    for (const Protocol protocol : {Protocol::ll, Protocol::ll128, Protocol::simple})
      choices.emplace_back(choice_of(entry)).protocol = protocol;
    return choices;
  }
};

}  // namespace

const Implementation& implementation() {
  static const Nccl library;
  return library;
}

}  // namespace collcast::nccl
