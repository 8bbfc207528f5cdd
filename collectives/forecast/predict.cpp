#include "collectives/forecast/predict.hpp"

#include <fmt/format.h>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/defaults.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/anchoring.hpp"
#include "collectives/forecast/interval.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/libraries/implementation.hpp"

namespace collcast {
namespace {

Breakdown break_down(const Machine& machine, Model model, const Timing& timing,
                     Statistic statistic) {
  Breakdown parts;
  for (const Sensitivity& each : timing.sensitivities) {
    const double weight = each.weight(statistic);
    if (weight == 0) continue;
    const double cost_us = term_us(machine, model, each.term);
    const TermKind kind = each.term.kind;
    if (each.term.contended || kind == TermKind::receive_gap) {
      parts.contention_us += weight * cost_us;
    } else if (kind == TermKind::reduce || kind == TermKind::copy || kind == TermKind::compute ||
               kind == TermKind::first_touch) {
      parts.reduction_us += weight * cost_us;
    } else {
      Term empty = each.term;
      empty.bytes = 0;
      const double fixed_us = std::min(cost_us, term_us(machine, model, empty));
      parts.latency_us += weight * fixed_us;
      parts.transfer_us += weight * (cost_us - fixed_us);
    }
  }
  return parts;
}

bool library_can_run(const Choice& choice, const Library& library) {
  const Algorithm* const entry = choice.entry;
  return entry == nullptr || choice.is_default() || entry->collective == Collective::pingpong ||
         entry->is(Algorithm::in_network) || entry->name_in(library) != nullptr;
}

/// A choice that was not timed, and only runs another that was, takes that one's timings.
Choice timed_twin(const Machine& machine, const Problem& problem, const Choice& choice,
                  const Plan& plan) {
  const Schedule& schedule = plan.schedule;
  if (!machine.trust.anchors || choice.entry == nullptr || problem.gpus ||
      schedule.algorithm == choice.algorithm || timings_of(machine, problem, choice) != nullptr)
    return choice;
  const Algorithm* const runs = find_algorithm(problem.collective, schedule.algorithm);
  std::vector<Choice> twins;
  if (choice.entry->is(Algorithm::in_network))
    twins.push_back(Choice{}.resolved(problem.collective));
  if (runs != nullptr && !runs->is(Algorithm::composed))
    twins.push_back(choice_of(*runs, schedule.problem.segment_bytes, schedule.problem.fanout));
  const auto timed = std::ranges::find_if(twins, [&](const Choice& each) {
    const AnchoredChoice* const timings = timings_of(machine, problem, each);
    return timings != nullptr && timings->stand_ins.empty();
  });
  return timed == twins.end() ? choice : *timed;
}

std::vector<Choice> choices_to_price(const Machine& machine, const Request& request,
                                     const Problem& problem, Prediction& prediction) {
  std::vector<Choice> choices;
  if (!request.algorithm.empty()) {
    choices.push_back(choice_for(machine, problem, request.algorithm));
    if (choices[0].entry == nullptr && prediction.model != Model::sendrecv)
      throw Error(request.algorithm +
                  " is known by its timings alone, which need the sendrecv model");
    return choices;
  }
  for (const Algorithm& entry : algorithms_for(problem)) {
    if (entry.collective != problem.collective ||
        (entry.is(Algorithm::in_network) && !machine.in_network && !problem.gpus))
      continue;
    Choice choice = choice_of(entry, problem.segment_bytes, problem.fanout);
    if (request.library_only && !library_can_run(choice, problem.library) &&
        timings_of(machine, problem, choice) == nullptr)
      continue;
    if (const auto objection = entry.objection_to(problem)) {
      if (!entry.is(Algorithm::two_ranks) || problem.collective == Collective::pingpong)
        add_once(prediction.warnings, "skipped: " + *objection);
      prediction.skipped.push_back(entry.name);
    } else {
      choices.push_back(std::move(choice));
    }
  }
  // Among equal times, `default` should follow the algorithm that it runs.
  std::stable_partition(choices.begin(), choices.end(), [](const Choice& choice) {
    return !choice.is_default() && !choice.entry->is(Algorithm::in_network);
  });
  if (prediction.model == Model::sendrecv && problem.library == library_of(machine)) {
    for (Choice& choice : unscheduled_choices(machine, problem.collective))
      choices.push_back(std::move(choice));
  }
  return choices;
}

/// The machine with `level` between every pair of ranks.
Machine at_one_level(const Machine& machine, std::size_t level) {
  Machine flat = machine;
  flat.levels = {machine.levels[level]};
  flat.levels[0].cores.reset();
  return flat;
}

std::size_t require_level(const Machine& machine, const std::string& name) {
  if (const auto level = machine.find_level(name)) return *level;
  if (is_standard_level(name)) return machine.level_or_nearest(name);
  throw unknown_name("level", name, machine.level_names());
}

void note_caveats(const Machine& machine, const Problem& problem, Prediction& prediction) {
  std::vector<std::string> estimated;
  for (const Forecast& forecast : prediction.forecasts) {
    if (forecast.method == Method::estimate) estimated.push_back(forecast.algorithm);
    for (const std::string& assumption : forecast.assumed) add_once(prediction.assumed, assumption);
    if (forecast.algorithm != default_algorithm) continue;
    if (forecast.timings_alone) {
      prediction.assumed.push_back(
          fmt::format("default: the choice of {} is unknown, so it is forecast from its timings",
                      machine.library.empty() ? "this library" : machine.library));
    } else if (const auto caveat = default_caveat(problem); caveat && forecast.note.empty()) {
      prediction.assumed.push_back(*caveat);
    }
  }
  if (!estimated.empty()) {
    prediction.warnings.push_back(estimate_warning(estimated));
  }
  for (const std::string& caveat : gpu_caveats(problem)) prediction.warnings.push_back(caveat);
  for (const std::string& warning : extrapolation_warnings(machine, problem))
    prediction.warnings.push_back(warning);
}

Prediction predict_on(const Machine& machine, const Request& request) {
  const Problem problem = problem_for(machine, request);
  Prediction prediction{.model = model_for(machine, request.model),
                        .library = problem.library,
                        .datatype = problem.datatype};
  std::vector<Choice> choices = choices_to_price(machine, request, problem, prediction);
  std::vector<Plan> plans;
  plans.reserve(choices.size());
  for (Choice& choice : choices) {
    if (request.protocol) choice.protocol = request.protocol;
    plans.push_back(plan_choice(machine, problem, choice));
  }

  // Algorithms that fall back to the same schedule are priced once.
  const auto first_alike = [&](std::size_t index) {
    const auto key = [](const Plan& plan) {
      const Schedule& schedule = plan.schedule;
      const Problem& call = schedule.problem;
      return std::tuple_cat(std::tie(schedule.algorithm, call.segment_bytes, call.fanout,
                                     call.library, call.phase_algorithms),
                            std::tuple(schedule.phases.size()));
    };
    // A default that splits a call by node may share its name with another composition.
    if (choices[index].is_default() && problem.layout.ranks_per_node > 1) return index;
    return static_cast<std::size_t>(std::ranges::find(plans, key(plans[index]), key) -
                                    plans.begin());
  };
  std::vector<std::optional<Timing>> timings(choices.size());
  const auto price = [&](std::size_t index) {
    if (first_alike(index) != index) return;
    const Schedule& schedule = plans[index].schedule;
    timings[index] = request.reference
                         ? simulate(machine, prediction.model, schedule)
                         : evaluate(machine, prediction.model, schedule, request.effort);
  };
  // Threads do not pay for small jobs, and multiply the memory of the largest.
  constexpr Rank least_parallel_ranks = 1 << 7;
  constexpr Rank most_ranks_in_memory = 1 << 21;
  parallel_for(choices.size(), price,
               problem.ranks() < least_parallel_ranks ? 1 : most_ranks_in_memory / problem.ranks());

  for (std::size_t index = 0; index < choices.size(); ++index) {
    const std::optional<Timing>& timing = timings[first_alike(index)];
    if (!timing) {
      const std::string reason = fmt::format("{} is too costly to price on {} ranks",
                                             choices[index].name(), problem.ranks());
      if (!request.algorithm.empty()) throw Error(reason + "; use fewer ranks or larger segments");
      prediction.skipped.push_back(choices[index].name());
      prediction.warnings.push_back("skipped: " + reason);
      continue;
    }
    prediction.forecasts.push_back(forecast_from(machine, prediction.model, problem, choices[index],
                                                 plans[index], *timing, request.statistic));
  }
  std::ranges::stable_sort(prediction.forecasts, {}, [](const Forecast& forecast) {
    return std::pair(forecast.time_us, forecast.algorithm != forecast.effective_algorithm);
  });
  note_caveats(machine, problem, prediction);
  return prediction;
}

}  // namespace

std::string estimate_warning(const std::vector<std::string>& algorithms) {
  return "too large to simulate whole, so estimated from a sample of its nodes and steps: " +
         join(algorithms, ", ");
}

Forecast forecast_from(const Machine& machine, Model model, const Problem& problem,
                       const Choice& choice, const Plan& plan, const Timing& timing,
                       Statistic statistic) {
  Assessment trust = assess(machine, model, problem, timed_twin(machine, problem, choice, plan),
                            plan.schedule, timing, statistic);
  const double time_us = timing.time_us(statistic) * std::exp(trust.log_correction);
  const bool is_timed = timings_of(machine, problem, choice) != nullptr;
  const bool is_unknown_default =
      is_timed && choice.is_default() &&
      (machine.library.empty() || !knows_default(problem.library, problem.collective));
  Forecast forecast{
      .algorithm = choice.name(),
      .effective_algorithm = plan.is_stand_in ? choice.algorithm : plan.schedule.algorithm,
      .time_us = time_us,
      .low_us = time_us / trust.interval_factor(),
      .high_us = time_us * trust.upper_factor(),
      .breakdown = break_down(machine, model, timing, statistic),
      .method = timing.method,
      .in_library = is_timed || library_can_run(choice, problem.library),
      .note = plan.note,
      .assumed = std::move(trust.assumed),
      .basis = trust.basis,
      .doublings_beyond = trust.doublings_beyond,
      .timings_alone = plan.is_stand_in || is_unknown_default,
      .error = std::move(trust.error)};
  if (plan.schedule.channels) forecast.protocol = plan.schedule.channels->protocol;
  forecast.breakdown.correction_us = time_us - timing.time_us(statistic);
  return forecast;
}

std::optional<Forecast> forecast_choice(const Machine& machine, Model model, const Problem& problem,
                                        const Choice& choice, Statistic statistic,
                                        const Effort& effort) {
  const Choice resolved = resolved_on(machine, problem, choice);
  const Plan plan = plan_choice(machine, problem, resolved);
  const std::optional<Timing> timing = evaluate(machine, model, plan.schedule, effort);
  if (!timing) return std::nullopt;
  return forecast_from(machine, model, problem, resolved, plan, *timing, statistic);
}

std::optional<Forecast> forecast_one(const Machine& machine, Model model, const Problem& problem,
                                     const std::string& algorithm, Statistic statistic,
                                     const Effort& effort) {
  return forecast_choice(machine, model, problem, choice_for(machine, problem, algorithm),
                         statistic, effort);
}

Prediction predict(const Machine& machine, const Request& request) {
  if (!request.level.empty())
    return predict_on(at_one_level(machine, require_level(machine, request.level)), request);
  if (request.collective == Collective::pingpong && request.ppn == 1)
    return predict_on(at_one_level(machine, farthest_known_level(machine)), request);
  return predict_on(machine, request);
}

}  // namespace collcast
