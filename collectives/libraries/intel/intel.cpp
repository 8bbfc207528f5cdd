#include "collectives/libraries/implementation.hpp"
#include "collectives/libraries/picks.hpp"

namespace collcast::intel {
namespace {

class IntelMpi : public Implementation {
 public:
  IntelMpi() : Implementation({{Family::intel, 202117}, "Intel MPI"}) {}

  [[nodiscard]] std::vector<Naming> names() const override {
    using enum Collective;
    // clang-format off
    return {
      {allreduce, "nonoverlapping", "reduce_bcast", 3},
      {allreduce, "recursive_doubling", "recursive_doubling", 1},
      {allreduce, "ring", "ring", 8},
      {allreduce, "rabenseifner", "rabenseifner", 2},
      {allreduce, "knomial", "knomial", 9},
      {reduce, "binomial", "binomial", 2},
      {reduce, "rabenseifner", "rabenseifner", 5},
      {reduce, "knomial", "knomial", 7},
      {bcast, "binomial", "binomial", 1},
      {bcast, "knomial", "knomial", 8},
      {bcast, "scatter_allgather", "scatter_recursive_doubling", 2},
      {bcast, "scatter_allgather_ring", "scatter_ring", 3},
      {barrier, "bruck", "dissemination", 1},
      {barrier, "tree", "binomial_gather_scatter", 5},
    };
    // clang-format on
  }

  /// Its source is closed, so this is what 2021.17 did under tests/mpi/legal_programs.c. It passed
  /// every kind of program with all but two algorithms, which fail on plain data too.
  [[nodiscard]] std::optional<Premises> premises_of(const Problem& problem,
                                                    const Choice& choice) const override {
    const bool is_broken =
        choice.algorithm == "nonoverlapping" ||
        (problem.collective == Collective::reduce && choice.algorithm == "knomial");
    if (is_broken) return std::nullopt;
    if (own_name(problem, choice) != nullptr) return Premises{};
    return Implementation::premises_of(problem, choice);
  }

  [[nodiscard]] Environment forcing_environment(const Problem& problem,
                                                const Choice& choice) const override {
    const LibraryName* const own = own_name(problem, choice);
    if (own == nullptr) return {};
    return {{"I_MPI_ADJUST_" + in_capitals(problem.collective),
             std::to_string(own->number.value_or(0))}};
  }

  [[nodiscard]] Environment fast_transport_environment(const Library& library) const override {
    Environment settings = Implementation::fast_transport_environment(library);
    settings["I_MPI_FABRICS"] = "shm:ofi";
    return settings;
  }

  [[nodiscard]] std::optional<TableFormat> table_format(const Library& /*library*/) const override {
    return TableFormat::intel;
  }
};

}  // namespace

const Implementation& implementation() {
  static const IntelMpi library;
  return library;
}

}  // namespace collcast::intel
