#include "collectives/forecast/predict.hpp"

#include <fmt/core.h>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/defaults.hpp"
#include "collectives/forecast/interval.hpp"
#include "collectives/forecast/parallel.hpp"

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

Forecast describe(const Machine& machine, Model model, const Plan& plan, const Timing& timing,
                  const std::string& algorithm, Statistic statistic) {
  const Problem& problem = plan.schedule.problem;
  const Algorithm& entry = require_algorithm(problem.collective, algorithm, problem.library);
  const Assessment trust = assess(machine, model, plan.schedule, timing, statistic);
  Forecast forecast{
      .algorithm = entry.name + algorithm.substr(std::min(algorithm.find(':'), algorithm.size())),
      .effective_algorithm = plan.schedule.algorithm,
      .time_us = timing.time_us(statistic) * std::exp(trust.log_correction),
      .breakdown = break_down(machine, model, timing, statistic),
      .method = timing.method,
      .note = plan.note,
      .assumed = trust.assumed};
  forecast.breakdown.correction_us = forecast.time_us - timing.time_us(statistic);
  forecast.low_us = forecast.time_us / trust.interval_factor();
  forecast.high_us = forecast.time_us * trust.interval_factor();
  return forecast;
}

bool library_can_run(const Algorithm& entry, const Library& library) {
  return entry.name == default_algorithm || entry.collective == Collective::pingpong ||
         entry.is(Algorithm::in_network) || entry.name_in(library) != nullptr;
}

std::vector<std::string> algorithms_to_price(const Machine& machine, const Request& request,
                                             const Problem& problem, Prediction& prediction) {
  if (!request.algorithm.empty()) return {request.algorithm};
  std::vector<std::string> names;
  for (const Algorithm& entry : catalogue()) {
    if (entry.collective != problem.collective ||
        (entry.is(Algorithm::in_network) && !machine.in_network))
      continue;
    if (request.library_only && !library_can_run(entry, problem.library)) continue;
    if (const auto objection = entry.objection_to(problem)) {
      if (!entry.is(Algorithm::two_ranks) || problem.collective == Collective::pingpong)
        add_once(prediction.warnings, "skipped: " + *objection);
      prediction.skipped.push_back(entry.name);
    } else {
      names.push_back(entry.name);
    }
  }
  // Among equal times, `default` should follow the algorithm that it runs.
  std::stable_partition(names.begin(), names.end(), [](const std::string& name) {
    return name != default_algorithm && !name.starts_with("innetwork");
  });
  return names;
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
  std::vector<std::string> known;
  for (const Level& level : machine.levels) known.push_back(level.name);
  throw unknown_name("level", name, known);
}

void note_caveats(const Machine& machine, const Problem& problem, Prediction& prediction) {
  std::vector<std::string> estimated;
  for (const Forecast& forecast : prediction.forecasts) {
    if (forecast.method == Method::estimate) estimated.push_back(forecast.algorithm);
    for (const std::string& assumption : forecast.assumed) add_once(prediction.assumed, assumption);
    if (forecast.algorithm == default_algorithm && forecast.note.empty() &&
        !knows_default(problem.library, problem.collective)) {
      prediction.assumed.push_back("default: " + problem.library.text() +
                                   " does not publish its choice, so Open MPI 4.1's is shown");
    }
  }
  if (!estimated.empty()) {
    prediction.warnings.push_back(estimate_warning(estimated));
  }
  for (const std::string& warning : extrapolation_warnings(machine, problem))
    prediction.warnings.push_back(warning);
}

Prediction predict_on(const Machine& machine, const Request& request) {
  const Problem problem = problem_for(machine, request);
  Prediction prediction{.model = model_for(machine, request.model),
                        .library = problem.library,
                        .datatype = problem.datatype};
  const std::vector<std::string> names = algorithms_to_price(machine, request, problem, prediction);
  std::vector<Plan> plans;
  plans.reserve(names.size());
  for (const std::string& name : names) plans.push_back(plan_for(machine, problem, name));

  // Algorithms that fall back to the same schedule are priced once.
  const auto first_alike = [&](std::size_t index) {
    const auto key = [](const Plan& plan) {
      const Schedule& schedule = plan.schedule;
      return std::tie(schedule.algorithm, schedule.problem.segment_bytes, schedule.problem.fanout,
                      schedule.problem.library);
    };
    return static_cast<std::size_t>(std::ranges::find(plans, key(plans[index]), key) -
                                    plans.begin());
  };
  std::vector<std::optional<Timing>> timings(names.size());
  const auto price = [&](std::size_t index) {
    if (first_alike(index) != index) return;
    const Schedule& schedule = plans[index].schedule;
    timings[index] = request.reference
                         ? simulate(machine, prediction.model, schedule)
                         : evaluate(machine, prediction.model, schedule, request.effort);
  };
  // Threads do not pay for small jobs, and multiply the memory of the largest.
  constexpr Rank least_parallel_ranks = 1 << 10;
  constexpr Rank most_parallel_ranks = 1 << 19;
  if (problem.ranks() >= least_parallel_ranks && problem.ranks() <= most_parallel_ranks) {
    parallel_for(names.size(), price);
  } else {
    for (std::size_t index = 0; index < names.size(); ++index) price(index);
  }

  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::optional<Timing>& timing = timings[first_alike(index)];
    if (!timing) {
      const std::string reason =
          fmt::format("{} is too costly to price on {} ranks", names[index], problem.ranks());
      if (!request.algorithm.empty()) throw Error(reason + "; use fewer ranks or larger segments");
      prediction.skipped.push_back(names[index]);
      prediction.warnings.push_back("skipped: " + reason);
      continue;
    }
    prediction.forecasts.push_back(describe(machine, prediction.model, plans[index], *timing,
                                            names[index], request.statistic));
    prediction.forecasts.back().in_library = library_can_run(
        require_algorithm(problem.collective, names[index], problem.library), problem.library);
  }
  std::ranges::stable_sort(prediction.forecasts, {}, [](const Forecast& forecast) {
    return std::pair(forecast.time_us, forecast.algorithm != forecast.effective_algorithm);
  });
  note_caveats(machine, problem, prediction);
  return prediction;
}

}  // namespace

std::string estimate_warning(const std::vector<std::string>& algorithms) {
  return "too large to simulate, so estimated by a coarser method: " + join(algorithms, ", ");
}

Library library_of(const Machine& machine) {
  return machine.library.empty() ? Library{} : recognise_library(machine.library);
}

Model model_for(const Machine& machine, std::optional<Model> wanted) {
  if (!wanted) return machine.best_model();
  if (machine.has(*wanted)) return *wanted;
  throw Error("this machine has no " + name_of(*wanted) + " model; use " +
              name_of(machine.best_model()));
}

Problem problem_for(const Machine& machine, const Request& request) {
  Problem problem{.collective = request.collective,
                  .layout = {request.ranks, request.ppn, request.ranks_per_socket.value_or(0),
                             request.placement},
                  .op = request.op,
                  .root = request.root,
                  .segment_bytes = request.segment_bytes,
                  .fanout = request.fanout,
                  .library = request.library ? *request.library : library_of(machine)};
  problem.set_bytes(request.bytes, request.datatype);
  problem.check();
  Layout& layout = problem.layout;
  layout.ranks_per_node = std::min(layout.ranks_per_node, layout.ranks);
  if (!request.ranks_per_socket) {
    // Ranks fill one socket before the next; beyond the cores, or if those are unknown, they are
    // spread.
    const auto spread = static_cast<Rank>(ceil_div(layout.ranks_per_node, machine.node.sockets));
    layout.ranks_per_socket = std::max(spread, machine.node.cores_per_socket.value_or(0));
  }
  return problem;
}

std::size_t farthest_known_level(const Machine& machine) {
  const auto is_known = [&](std::size_t level) {
    return !machine.trust.is_assumed(machine.levels[level].name + ".one_way");
  };
  for (const char* name : {inter_node, inter_socket, intra_socket}) {
    if (const auto level = machine.find_level(name); level && is_known(*level)) return *level;
  }
  for (std::size_t level = 0; level < machine.levels.size(); ++level) {
    if (is_known(level)) return level;
  }
  return machine.level_or_nearest(inter_node);
}

Plan plan_for(const Machine& machine, const Problem& problem, const std::string& algorithm) {
  const Algorithm& entry = require_algorithm(problem.collective, algorithm, problem.library);
  std::string note;
  if (entry.is(Algorithm::in_network)) {
    if (!machine.in_network)
      throw Error(entry.name + " needs reducing switches; add some with --in-network PRESET");
    const auto obstacle = offload_obstacle(*machine.in_network, problem.collective, problem.bytes(),
                                           problem.layout.nodes(), problem.datatype, problem.op);
    if (!obstacle) return {build_schedule(problem, algorithm)};
    note = "not offloaded: " + *obstacle;
  } else if (entry.name != default_algorithm) {
    return {build_schedule(problem, algorithm)};
  }
  const InferredDefault* inferred = nullptr;
  for (const InferredDefault& each : machine.inferred_defaults) {
    if (each.collective == problem.collective && each.from_bytes <= problem.bytes())
      inferred = &each;
  }
  if (inferred == nullptr || !problem.commutes() || problem.library != library_of(machine))
    return {build_schedule(problem, default_algorithm), note};
  return {build_inferred(problem, inferred->algorithm),
          note.empty() ? "inferred from the timings" : note};
}

std::optional<Forecast> forecast_one(const Machine& machine, Model model, const Problem& problem,
                                     const std::string& algorithm, Statistic statistic,
                                     const Effort& effort) {
  const Plan plan = plan_for(machine, problem, algorithm);
  const std::optional<Timing> timing = evaluate(machine, model, plan.schedule, effort);
  if (!timing) return std::nullopt;
  return describe(machine, model, plan, *timing, algorithm, statistic);
}

Prediction predict(const Machine& machine, const Request& request) {
  if (!request.level.empty())
    return predict_on(at_one_level(machine, require_level(machine, request.level)), request);
  if (request.collective == Collective::pingpong && request.ppn == 1)
    return predict_on(at_one_level(machine, farthest_known_level(machine)), request);
  return predict_on(machine, request);
}

}  // namespace collcast
