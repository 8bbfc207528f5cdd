#include "advice/selection/candidates.hpp"

#include <fmt/format.h>

#include "advice/selection/planned_candidates.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/plan/planned_schedule.hpp"
#include "collectives/tables/format.hpp"
#include "collectives/tables/premises.hpp"

namespace collcast {
namespace {

bool may_be_named(const Algorithm& entry, const Forecaster& forecaster, const Problem& problem,
                  const Expressible& expressible) {
  if (entry.collective != problem.collective || entry.name == default_algorithm ||
      entry.is(Algorithm::two_ranks) || entry.objection_to(problem))
    return false;
  // Within one node a GPU's own switch reduces, whatever the network can do.
  if (problem.gpus)
    return expressible.offload || !entry.is(Algorithm::in_network) || problem.layout.nodes() == 1;
  if (entry.is(Algorithm::in_network))
    return forecaster.machine().in_network && expressible.offload;
  if (entry.is(Algorithm::needs_racks))
    return expressible.any_algorithm && racks_for(forecaster.machine(), problem.layout);
  if (entry.is(Algorithm::composed) && problem.layout.ranks_per_node == 1) return false;
  // A table would change such an algorithm's parts under us.
  return !entry.is(Algorithm::uses_defaults) &&
         (expressible.any_algorithm || entry.name_in(problem.library) != nullptr);
}

}  // namespace

std::vector<Choice> candidates_for(const Forecaster& forecaster, const Problem& problem,
                                   const Expressible& expressible, const Premises& granted) {
  std::vector<Choice> choices = {Choice{}.resolved(problem.collective)};
  if (expressible.is_plan) {
    std::ranges::copy(planned_candidates(forecaster, problem), std::back_inserter(choices));
    return choices;
  }
  if (!implementation_of(problem.library).takes_rules(problem)) return choices;
  const auto append = [&](const std::vector<Choice>& more) {
    std::ranges::copy_if(more, std::back_inserter(choices), [&](const Choice& choice) {
      const std::optional<Premises> needed = premises_of_rule(problem, choice);
      return needed && (*needed - granted).empty();
    });
  };
  for (const Algorithm& entry : algorithms_for(problem)) {
    if (!may_be_named(entry, forecaster, problem, expressible)) continue;
    if (!expressible.options || entry.is(Algorithm::in_network)) {
      append({choice_of(entry)});
    } else {
      append(expressible.any_algorithm && !problem.gpus
                 ? variants_of(entry)
                 : implementation_of(problem.library).table_choices(problem.library, entry));
    }
  }
  if (expressible.any_algorithm && problem.commutes())
    append(forecaster.timed().unscheduled(problem.collective));
  return choices;
}

Premises lacking_premises(const SelectOptions& options, const Problem& problem,
                          const Choice& choice) {
  return premises_of_rule(problem, choice).value() - options.premises_for(problem.collective);
}

bool runs_as_chosen(const Forecaster& forecaster, const Problem& problem, const Choice& choice) {
  if (choice.is_default()) return true;
  if (choice.segment_bytes > 0 && choice.segment_bytes >= problem.bytes()) return false;
  if (problem.gpus && choice.entry != nullptr &&
      choice.entry->objection_to(choice.applied_to(problem)))
    return false;
  const WhatRuns runs = forecaster.what_runs(problem, choice);
  if (choice.is_planned && !is_within_plan_limits(runs.schedule)) return false;
  return runs.only_resembles || runs.schedule.algorithm == choice.algorithm;
}

std::pair<Choice, double> fastest_candidate(const Forecaster& forecaster, const Problem& problem,
                                            const Expressible& expressible,
                                            const Premises& granted) {
  std::pair<Choice, double> best(Choice{}, never_us);
  for (const Choice& choice : candidates_for(forecaster, problem, expressible, granted)) {
    const double time_us = runs_as_chosen(forecaster, problem, choice)
                               ? forecaster.time_us(problem, choice)
                               : never_us;
    if (time_us < best.second) best = {choice, time_us};
  }
  return best;
}

std::vector<std::string> restrict_to_format(TableFormat format, SelectOptions& options) {
  const Format& facts = format_of(format);
  std::vector<std::string> notes;
  options.expressible = facts.expressible;
  if (!facts.library) {
    options.expressible.any_algorithm = !options.job.library || facts.expressible.is_plan;
    return notes;
  }
  if (options.job.library && options.job.library->name() != facts.library->name()) {
    throw Error(
        fmt::format("the {} format is not for {}", name_of(format), options.job.library->text()));
  }
  if (!options.job.library) options.job.library = facts.library;
  if (options.job.library->version < facts.oldest_version) {
    const Library oldest{facts.library->family, facts.oldest_version};
    throw Error(fmt::format(
        "{} cannot load a table in the {} format, which needs {} or later. If your jobs use such a "
        "version, say so with --library {}; otherwise --format markdown shows the rules",
        options.job.library->title(), name_of(format), oldest.title(), oldest.text()));
  }
  if (facts.counts_elements && !options.job.datatype &&
      std::ranges::any_of(options.collectives, is_reduction)) {
    throw Error(fmt::format(
        "the {} format's rules count the elements of a reduction, not its bytes; give --datatype",
        name_of(format)));
  }
  std::vector<std::string> dropped;
  std::erase_if(options.collectives, [&](Collective collective) {
    const bool is_dropped =
        !facts.collectives.empty() && std::ranges::count(facts.collectives, collective) == 0;
    if (is_dropped) dropped.push_back(name_of(collective));
    return is_dropped;
  });
  if (options.collectives.empty())
    throw Error(fmt::format("the {} format has no choice of algorithms for {}", name_of(format),
                            join(dropped, ", ")));
  if (!dropped.empty())
    notes.push_back(
        "these get no rule, because collcast knows fewer than two of the library's algorithms for "
        "them: " +
        join(dropped, ", "));
  if (!facts.by_ranks_per_node) {
    options.ranks_per_node.resize(1);
    notes.push_back(
        fmt::format("the format cannot depend on the ranks per node; this table is for {}",
                    options.ranks_per_node[0]));
  }
  if (!facts.expressible.sizes_of_gather && options.assumed.contains(Premise::same_datatypes) &&
      std::ranges::any_of(options.collectives, [](Collective each) {
        return each == Collective::gather || each == Collective::scatter;
      })) {
    notes.emplace_back(
        "gather and scatter get one rule for all sizes, because rules by size can abort correct "
        "programs");
  }
  return notes;
}

}  // namespace collcast
