#include <fmt/format.h>

#include <cmath>

#include "collectives/forecast/parallel.hpp"
#include "collectives/selection/format.hpp"

namespace collcast {
namespace {

struct Loss {
  double factor = 1;
  Rank ranks = 0;
  Bytes bytes = 0;
  Choice best;
};

Loss worst_loss(const Machine& machine, Request job, const Block& block, std::size_t index,
                Rank ranks, const Expressible& expressible, const Premises& assumed) {
  const Model model = model_for(machine, job.model);
  const Choice& choice = block.rules[index].choice;
  const Bytes unit = width_of(job.datatype.value_or(Datatype::float64));
  const Bytes last = std::min(block.last_bytes(index).value_or(max_bytes),
                              std::max(64 * mebibyte, block.rules[index].from_bytes + unit));
  job.collective = block.collective;
  job.ranks = ranks;
  Loss worst;
  for (job.bytes = ceil_div(std::max<Bytes>(1, block.rules[index].from_bytes), unit) * unit;
       job.bytes <= std::min(last, max_bytes); job.bytes *= 4) {
    const Problem problem = problem_for(machine, job);
    const Algorithm* const entry = find_algorithm(block.collective, choice.algorithm);
    if (entry == nullptr || entry->objection_to(problem) ||
        (entry->is(Algorithm::in_network) && !machine.in_network))
      break;
    const auto [best, best_us] = best_choice(machine, model, problem, expressible, assumed);
    const double factor = choice_us(machine, model, problem, choice) / best_us;
    if (std::isfinite(factor) && factor > worst.factor)
      worst = {factor, ranks, problem.bytes(), best};
    if (block.collective == Collective::barrier) break;
  }
  return worst;
}

}  // namespace

std::string describe_range(const Block& block, std::size_t rule) {
  const Rank first = std::max(2, block.from_ranks);
  const std::string ranks = block.to_ranks == max_ranks ? fmt::format("{} or more", first)
                            : block.to_ranks <= first
                                ? std::to_string(block.to_ranks)
                                : fmt::format("{} to {}", first, block.to_ranks);
  const Bytes from = block.rules[rule].from_bytes;
  const std::optional<Bytes> last = block.last_bytes(rule);
  const std::string sizes =
      last        ? fmt::format("{} to below {}", format_bytes(from), format_bytes(*last + 1))
      : from == 0 ? "any size"
                  : "from " + format_bytes(from);
  return fmt::format("{} on {} ranks, {}", name_of(block.collective), ranks, sizes);
}

RulesFile read_rules(std::string_view text, const std::string& source, const Request& job,
                     const std::vector<Rank>& ranks) {
  std::optional<TableFormat> found;
  for (const auto& spelling : Vocabulary<TableFormat>::spellings) {
    const Format& format = format_of(spelling.value);
    if (format.recognises != nullptr && format.recognises(text)) found = spelling.value;
  }
  if (!found)
    throw InputError({source}, "this JSON is neither Open MPI's rules nor MPICH's selection tree");
  if (format_of(*found).read == nullptr)
    throw InputError({source},
                     "tables in the " + name_of(*found) + " format are written, but not read");
  return format_of(*found).read(text, {source, job, ranks});
}

void price_rules(RulesFile& file, const Machine& machine, const Request& job,
                 const std::vector<Rank>& ranks, const Premises& assumed) {
  constexpr double notable_factor = 1.1;
  constexpr Rank most_ranks_unasked = 16384;
  SelectOptions format{.job = {.library = file.table.library, .datatype = Datatype::float64}};
  restrict_to_format(file.format, format);
  Request as_loaded = job;
  as_loaded.library = file.table.library;
  std::vector<std::tuple<const Block*, std::size_t, Rank>> cases;
  for (const Block& block : file.table.blocks) {
    for (const Rank count :
         ranks.empty() ? std::vector{std::clamp(block.from_ranks, 2, most_ranks_unasked)} : ranks) {
      for (std::size_t rule = 0;
           count >= block.from_ranks && count <= block.to_ranks && rule < block.rules.size();
           ++rule)
        cases.emplace_back(&block, rule, count);
    }
  }
  if (cases.size() > max_audited_rules)
    throw Error(
        fmt::format("there are more rules to price than the limit of {}; name fewer --ranks",
                    max_audited_rules));
  std::vector<Loss> losses(cases.size());
  parallel_for(cases.size(), [&](std::size_t index) {
    const auto [block, rule, count] = cases[index];
    losses[index] =
        worst_loss(machine, as_loaded, *block, rule, count, format.expressible, assumed);
  });
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const auto [block, rule, count] = cases[index];
    const Loss& loss = losses[index];
    if (loss.factor < notable_factor) continue;
    file.findings.push_back(
        {Finding::Kind::costly, block->rules[rule].line,
         fmt::format("{}: {} takes {:.2f}× as long as the best choice ({}) at {} on {} ranks",
                     describe_range(*block, rule), block->rules[rule].choice.algorithm, loss.factor,
                     loss.best.text(), format_bytes(loss.bytes), count)});
  }
}

}  // namespace collcast
