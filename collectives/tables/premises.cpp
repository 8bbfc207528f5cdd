#include "collectives/tables/premises.hpp"

#include "collectives/libraries/implementation.hpp"

namespace collcast {

std::optional<Premises> premises_of_rule(const Problem& problem, const Choice& choice) {
  // A plan sees each call's datatype and operation.
  if (choice.is_default() || choice.is_planned) return Premises{};
  const Implementation& library = implementation_of(problem.library);
  const Algorithm* const entry =
      find_algorithm(problem.collective, choice.algorithm, problem.library);
  // One that is known only from its timings could do anything.
  if (entry == nullptr) {
    return Premises{is_reduction(problem.collective) ? Premise::commutative
                                                     : Premise::same_datatypes};
  }
  const std::optional<Premises> own = library.premises_of(problem, choice);
  if (!own) return std::nullopt;
  return *own | library.premises_of_rules(problem.collective);
}

Premises premises_of_rule(const SelectionTable& table, const Block& block, const Rule& rule) {
  if (block.is_nonblocking) return {};
  Problem problem =
      under(table.library, {block.collective, {block.from_ranks, block.ranks_per_node}});
  problem.gpus = table.gpus;
  return premises_of_rule(problem, rule.choice).value_or(Premises{});
}

Premises premises_of_table(const SelectionTable& table) {
  Premises all;
  for (const Block& block : table.blocks) {
    for (const Rule& rule : block.rules) all.merge(premises_of_rule(table, block, rule));
  }
  return all;
}

}  // namespace collcast
