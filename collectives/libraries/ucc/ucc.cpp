#include "collectives/algorithms/patterns.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/libraries/picks.hpp"
#include "collectives/libraries/ucc/defaults.hpp"

namespace collcast::ucc {
namespace {

class Ucc : public Implementation {
 public:
  Ucc() : Implementation({{Family::ucc, 108}, "UCC"}) {}

  [[nodiscard]] std::vector<Naming> names() const override {
    using enum Collective;
    // clang-format off
    return {
      {allreduce, "ring", "ring", 4, 108},
      {allreduce, "recursive_multiplying", "knomial", 0},
      {allreduce, "k_reduce_scatter_allgather", "sra_knomial", 1},
      {allreduce, "double_binary_tree", "dbt", 3, 104},
      {reduce, "knomial", "knomial", 0},
      {reduce, "k_reduce_scatter_gather", "srg", 2, 104},
      {reduce, "double_binary_tree", "dbt", 1, 104},
      {bcast, "knomial", "knomial", 0},
    };
    // clang-format on
  }

  /// It takes only predefined operations, and leaves the others to the MPI library. Its Bcast does
  /// not cut the buffer.
  [[nodiscard]] std::optional<Premises> premises_of(const Problem& problem,
                                                    const Choice& choice) const override {
    if (own_name(problem, choice) != nullptr) return Premises{};
    return Implementation::premises_of(problem, choice);
  }

  [[nodiscard]] Schedule build(const Algorithm& entry, Problem problem) const override {
    // Its ring declines a count that the ranks do not divide, and the default runs.
    if (entry.name == "ring" && entry.name_in(problem.library) != nullptr &&
        problem.count % problem.ranks() != 0)
      return default_schedule(problem);
    if (!problem.fanout && entry.is(Algorithm::fans_out) &&
        entry.name_in(problem.library) != nullptr)
      problem.fanout = own_radix(problem, entry);
    return entry.build(problem);
  }

  [[nodiscard]] bool knows_default(const Library& library, Collective collective) const override {
    return !default_picks(under(library, {collective})).empty();
  }

  [[nodiscard]] Schedule default_schedule(const Problem& problem) const override {
    const Picks picks = default_picks(problem);
    return picks.empty() ? Implementation::default_schedule(problem) : build_pick(problem, picks);
  }

  [[nodiscard]] std::vector<Bytes> switch_points(const Problem& problem) const override {
    const Picks picks = default_picks(problem);
    return picks.empty() ? Implementation::switch_points(problem) : switch_points_of(picks);
  }

  [[nodiscard]] Environment forcing_environment(const Problem& problem,
                                                const Choice& choice) const override {
    const LibraryName* const own = own_name(problem, choice);
    if (own == nullptr) return {};
    Environment settings = {{"UCC_TL_UCP_TUNE", name_of(problem.collective) + ":@" + own->name}};
    if (const auto variable = radix_variable(problem.collective, own->name);
        variable && choice.fanout)
      settings[*variable] = std::to_string(radix_of(choice.applied_to(problem)));
    return settings;
  }

  /// It usually runs under Open MPI, whose launcher passes on only its own variables.
  [[nodiscard]] std::vector<std::string> forwarding_arguments(
      std::string_view launcher, const Environment& environment) const override {
    return implementation_of({Family::openmpi}).forwarding_arguments(launcher, environment);
  }

  [[nodiscard]] std::optional<TableFormat> table_format(const Library& /*library*/) const override {
    return TableFormat::ucc;
  }
};

}  // namespace

const Implementation& implementation() {
  static const Ucc library;
  return library;
}

}  // namespace collcast::ucc
