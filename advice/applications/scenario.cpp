#include "advice/applications/scenario.hpp"

#include "advice/selection/judgement.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/plan/planned_schedule.hpp"

namespace collcast {
namespace {

/// The time of a byte when every rank of a job sends out of its rack.
double crossing_per_byte_us(const Forecaster& forecaster, const Layout& layout) {
  const Network& network = forecaster.machine().network;
  const HostLink link = host_link(forecaster.machine(), forecaster.model());
  const double ranks_on_a_link = std::max(1.0, 1.0 * layout.ranks_per_node / link.nics);
  const double uplink_us = network.shape == NetworkShape::fat_tree
                               ? network.oversubscription * network.link.at(max_bytes) / max_bytes
                               : 0;
  return std::max(link.rank_per_byte_us,
                  ranks_on_a_link * std::max(link.node_per_byte_us, uplink_us));
}

/// Of the patterns that feel a network most and least.
std::vector<double> extreme_times_us(const Forecaster& forecaster, const Layout& layout) {
  std::vector<double> times_us;
  const Machine& machine = forecaster.machine();
  const std::size_t level =
      machine.level_or_nearest(layout.nodes() > 1 ? inter_node : intra_socket);
  for (const Bytes bytes : {Bytes{8}, 32 * kibibyte, 16 * mebibyte}) {
    times_us.push_back(message_cost(machine, forecaster.model(), level, bytes).one_way_us);
    const Problem problem = forecaster.problem_for({.ranks = layout.ranks,
                                                    .ppn = layout.ranks_per_node,
                                                    .bytes = bytes,
                                                    .library = Library{}});
    const std::optional<PricedCall> call =
        forecaster.price(problem, {"recursive_doubling"}, {.sensitivities = false});
    times_us.push_back(call ? call->timing.slowest_us : 0);
  }
  times_us.push_back(layout.nodes() > 1 ? crossing_per_byte_us(forecaster, layout) : 0);
  return times_us;
}

Choice choice_under(const Plan& plan, const Forecaster& forecaster, const Problem& problem) {
  Layout layout = problem.layout;
  if (layout.ranks_per_node == 1 || layout.nodes() == 1) layout.placement = Placement::block;
  const PlanRule* const rule = plan.rule_for({problem.collective}, layout, problem.bytes());
  if (rule == nullptr || problem.gpus) return {};
  const Choice& choice = rule->choices[0];
  const bool keeps_order =
      choice.entry->is(Algorithm::keeps_order) && layout.placement == Placement::block;
  return (problem.commutes() || keeps_order) &&
                 is_within_plan_limits(forecaster.what_runs(problem, choice).schedule)
             ? choice
             : Choice{};
}

}  // namespace

void require_fitting_plan(const Scenario& scenario, Rank ranks, Rank nodes) {
  if (!scenario.plan) return;
  if (const auto objection = scenario.plan->objection_to_job(ranks, nodes)) throw Error(*objection);
}

Machine changed_by(const Scenario& scenario, Machine machine) {
  Change change = scenario.change;
  change.latency_scale *= scenario.latency_scale;
  change.bandwidth_scale *= scenario.bandwidth_scale;
  change.apply_to(machine);
  return machine;
}

Ways::Ways(const Forecaster& forecaster, const Problem& problem, const Scenario& scenario,
           const Premises& granted, bool searches) {
  const auto way_of = [&](const Choice& choice) {
    return Way{choice, forecaster.forecast(problem, choice).value_or(Way{}.forecast)};
  };
  usual = host = way_of({});
  const Choice best = scenario.plan    ? choice_under(*scenario.plan, forecaster, problem)
                      : scenario.rules ? scenario.rules->choice_for(
                                             problem.collective, problem.ranks(), problem.bytes())
                      : searches ? Judge(forecaster, problem).best({}, granted).choice
                                 : Choice{};
  if (!best.is_default()) host = way_of(best);
  for (const Algorithm& entry : algorithms_for(problem)) {
    if (!forecaster.machine().in_network || entry.collective != problem.collective ||
        !entry.is(Algorithm::in_network))
      continue;
    obstacle = problem.gpus ? entry.objection_to(problem).value_or("")
                            : forecaster.what_runs(problem, choice_of(entry)).note;
    if (!obstacle.empty()) continue;
    if (Way way = way_of(choice_of(entry)); way.forecast.time_us < offload.forecast.time_us)
      offload = std::move(way);
  }
}

TimeRange range_of_change(const Forecaster& before, const Layout& old_layout,
                          const Forecaster& after, const Layout& new_layout) {
  const std::vector<double> old_us = extreme_times_us(before, old_layout);
  const std::vector<double> new_us = extreme_times_us(after, new_layout);
  // Time in a call may also be waiting for another rank's computing, which stays.
  TimeRange range;
  for (std::size_t index = 0; index < old_us.size(); ++index) {
    if (old_us[index] <= 0 || new_us[index] <= 0) continue;
    const double factor = new_us[index] / old_us[index];
    range = {std::min(range.least, factor), std::max(range.most, factor)};
  }
  return range;
}

}  // namespace collcast
