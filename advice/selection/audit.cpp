// What a library's rules file costs, by forecasts and by timings.
#include <fmt/format.h>

#include <cmath>

#include "advice/selection/candidates.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/tables/format.hpp"
#include "fit/timings/anomalies.hpp"

namespace collcast {
namespace {

struct Loss {
  double factor = 1;
  Rank ranks = 0;
  Bytes bytes = 0;
  Choice best;
};

Loss worst_loss(const Forecaster& forecaster, Request job, const Block& block, std::size_t index,
                Rank ranks, const Expressible& expressible, const Premises& assumed) {
  const Choice& choice = block.rules[index].choice;
  const Bytes unit = width_of(job.datatype.value_or(Datatype::float64));
  const Bytes last = std::min(block.last_bytes(index).value_or(max_bytes),
                              std::max(64 * mebibyte, block.rules[index].from_bytes + unit));
  job.collective = block.collective;
  job.ranks = ranks;
  Loss worst;
  for (job.bytes = ceil_div(std::max<Bytes>(1, block.rules[index].from_bytes), unit) * unit;
       job.bytes <= std::min(last, max_bytes); job.bytes *= 4) {
    const Problem problem = forecaster.problem_for(job);
    const Algorithm* const entry = find_algorithm(block.collective, choice.algorithm);
    if (entry == nullptr || entry->objection_to(problem) ||
        (entry->is(Algorithm::in_network) && !forecaster.machine().in_network))
      break;
    const auto [best, best_us] = fastest_candidate(forecaster, problem, expressible, assumed);
    const double factor = forecaster.time_us(problem, choice) / best_us;
    if (std::isfinite(factor) && factor > worst.factor)
      worst = {factor, ranks, problem.bytes(), best};
    if (block.collective == Collective::barrier) break;
  }
  return worst;
}

std::string rule_behind(const SelectionTable& table, const Measurement& row, std::size_t& line) {
  for (const Block& block : table.blocks) {
    if (row.collective() != block.collective ||
        (row.ranks && (*row.ranks < block.from_ranks || *row.ranks > block.to_ranks)))
      continue;
    const auto index = static_cast<std::size_t>(
        std::ranges::upper_bound(block.rules, row.bytes, {}, &Rule::from_bytes) -
        block.rules.begin());
    if (index == 0) continue;
    const Rule& rule = block.rules[index - 1];
    // Only a rule that starts or ends beside the row can set it apart from its neighbours.
    if (rule.from_bytes <= row.bytes / 2 &&
        block.last_bytes(index - 1).value_or(max_bytes) >= 2 * row.bytes)
      continue;
    line = rule.line;
    return fmt::format(
        "the rule for {} selects {} there", describe_range(block, index - 1),
        rule.choice.is_default() ? "the host library's default" : rule.choice.text());
  }
  return "no rule starts or ends there";
}

}  // namespace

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
  const Forecaster forecaster(machine, job.model);
  std::vector<Loss> losses(cases.size());
  parallel_for(cases.size(), [&](std::size_t index) {
    const auto [block, rule, count] = cases[index];
    losses[index] =
        worst_loss(forecaster, as_loaded, *block, rule, count, format.expressible, assumed);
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

void explain_anomalies(RulesFile& file, const std::vector<Measurement>& rows) {
  for (const Anomaly& anomaly : find_anomalies(rows)) {
    const Measurement& row = rows[anomaly.row];
    if (!row.collective() || anomaly.factor < 1) continue;
    std::size_t line = 0;
    const std::string cause = rule_behind(file.table, row, line);
    file.findings.push_back(
        {Finding::Kind::anomaly, line,
         fmt::format("{}: {} of {} bytes takes {:.4g} µs, {:.1f}× the sizes beside it; {}",
                     row.source.text(), kind_name(row.kind), row.bytes, row.time_us, anomaly.factor,
                     cause)});
  }
}

}  // namespace collcast
