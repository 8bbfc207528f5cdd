#include "fit/refinement/stand_ins.hpp"

#include <map>
#include <set>

#include "collectives/algorithms/defaults.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/forecast/sweep.hpp"
#include "fit/refinement/refine.hpp"
#include "fit/sample.hpp"

namespace collcast {
namespace {

// The largest few jobs say most about larger ones.
constexpr std::size_t most_compared_jobs = 4;
constexpr std::size_t most_compared_sizes = 32;
/// While the physics is still being sought.
constexpr std::size_t jobs_compared_roughly = 2;
constexpr std::size_t sizes_compared_roughly = 10;
constexpr Rank most_scaled_ranks = 1024;

/// What libraries choose from: the first suits short vectors and the second long ones. Algorithms
/// whose steps grow with the ranks are left out, because on a few ranks they would pass for any of
/// these.
std::vector<std::string> flat_candidates(Collective collective) {
  switch (collective) {
    case Collective::allreduce:
      return {"recursive_doubling", "rabenseifner"};
    case Collective::reduce:
      return {"binomial", "rabenseifner"};
    case Collective::bcast:
      return {"binomial", "scatter_allgather", "knomial", "binary_tree"};
    case Collective::barrier:
      return {"bruck", "bruck", "tree"};
    case Collective::allgather:
      return {"recursive_doubling", "ring", "bruck"};
    case Collective::alltoall:
      return {"modified_bruck", "pairwise", "linear"};
    case Collective::reduce_scatter:
      return {"recursive_halving", "ring"};
    default:
      return {"binomial", "binomial", "basic_linear"};
  }
}

std::string through_leaders(Collective collective, const std::string& between) {
  if (find_algorithm(collective, "two_level") == nullptr) return between;
  return (collective == Collective::bcast ? "two_level:" : "two_level::") + between;
}

bool shares_nodes(const Timings& timings) {
  return std::ranges::any_of(timings, [](const Observation* each) {
    const Layout& layout = each->problem.layout;
    return layout.ranks_per_node > 1 && layout.nodes() > 1;
  });
}

/// One timing, with ln(measured / forecast) under each candidate; nothing if that cannot run there.
struct Likeness {
  const Observation* timing;
  std::vector<std::optional<double>> log_ratios;
  std::vector<double> scaling_misfits;  ///< Only for a default, in a small job.

  [[nodiscard]] double position() const {
    return std::log2(static_cast<double>(deciding_bytes(timing->problem)) + 1);
  }
};

/// The jobs to compare, largest first and each at most half the last, with sizes ascending.
std::vector<std::vector<Likeness>> jobs_to_compare(const Timings& timings, bool is_rough) {
  std::map<std::pair<Rank, Rank>, std::map<Bytes, const Observation*>, std::greater<>> by_job;
  for (const Observation* const each : timings)
    by_job[{each->problem.ranks(), each->problem.layout.ranks_per_node}][each->row.bytes] = each;
  std::vector<std::vector<Likeness>> jobs;
  for (const auto& [job, by_size] : by_job) {
    if (jobs.size() == (is_rough ? jobs_compared_roughly : most_compared_jobs)) break;
    if (!jobs.empty() && 2 * job.first > jobs.back()[0].timing->problem.ranks()) continue;
    std::vector<Likeness> all;
    for (const auto& entry : by_size) all.push_back({entry.second});
    jobs.push_back(sample_of(all, is_rough ? sizes_compared_roughly : most_compared_sizes));
  }
  return jobs;
}

/// Nothing if the schedule cannot run there.
std::optional<double> rough_log_us(const Physics& physics, Problem problem, const std::string& name,
                                   Statistic statistic) {
  if (!problem.commutes()) problem.op = Op::user;
  const Schedule schedule = build_inferred(problem, name);
  if (name != default_algorithm && schedule.algorithm != name.substr(0, name.find(':')))
    return std::nullopt;
  const std::optional<Timing> timing = evaluate(
      physics, Model::sendrecv, schedule, {rough_effort.simulated, rough_effort.swept, false});
  if (!timing) return std::nullopt;
  return std::log(std::max(shortest_time_us, timing->time_us(statistic)));
}

void compare_with(const Physics& physics, const std::vector<std::string>& names, Likeness& each) {
  const Measurement& row = each.timing->row;
  for (const std::string& name : names) {
    const auto log_us = rough_log_us(physics, each.timing->problem, name, row.statistic);
    each.log_ratios.push_back(log_us ? std::optional(std::log(row.time_us) - *log_us)
                                     : std::nullopt);
  }
}

void scale_up(const Physics& boundless, const std::vector<std::string>& names, Likeness& each) {
  Problem problem = each.timing->problem;
  if (each.timing->row.algorithm != default_algorithm || problem.ranks() > most_scaled_ranks)
    return;
  problem.layout.ranks *= prior::scaled_up;
  std::vector<double> log_times;
  log_times.reserve(names.size());
  for (const std::string& name : names) {
    log_times.push_back(rough_log_us(boundless, problem, name, each.timing->row.statistic)
                            .value_or(std::log(longest_time_us)));
  }
  const double best = std::ranges::min(log_times);
  for (const double log_us : log_times) each.scaling_misfits.push_back(misfit(log_us - best));
}

double mismatch_at(const std::vector<std::vector<Likeness>>& jobs, double position,
                   std::size_t candidate) {
  const double cannot_run = misfit(std::log(3));
  double cost = 0;
  double weight = 1;
  std::optional<double> in_larger_job;
  for (const std::vector<Likeness>& job : jobs) {
    if (position < job.front().position() - prior::reach_of_a_job ||
        position > job.back().position() + prior::reach_of_a_job)
      continue;
    const auto above =
        std::ranges::lower_bound(job.begin(), job.end() - 1, position, {}, &Likeness::position);
    const auto below = above == job.begin() || above->position() <= position ? above : above - 1;
    const std::optional<double> low = below->log_ratios[candidate];
    const std::optional<double> high = above->log_ratios[candidate];
    if (!low || !high) {
      cost += cannot_run;
      continue;
    }
    const double log_ratio =
        above == below
            ? *high
            : std::lerp(*low, *high,
                        (position - below->position()) / (above->position() - below->position()));
    if (in_larger_job) {
      cost += weight * misfit(*in_larger_job - log_ratio);
      weight /= 2;
    } else if (!above->scaling_misfits.empty()) {
      cost += prior::weight_of_scaling * above->scaling_misfits[candidate];
    }
    cost += prior::weight_of_level * weight * misfit(log_ratio);
    in_larger_job = log_ratio;
  }
  return cost;
}

}  // namespace

Candidates usual_defaults(const Machine& machine, const Timings& timings) {
  const Collective collective = timings[0]->problem.collective;
  std::vector<std::string> names = flat_candidates(collective);
  if (shares_nodes(timings))
    names.insert(names.end(),
                 {through_leaders(collective, names[0]), through_leaders(collective, names[1])});
  // A log that names no library may well be from Open MPI.
  if (machine.library.empty()) names.emplace_back(default_algorithm);
  return {names, prior::worth_a_switch_of_default};
}

Candidates every_stand_in(const Timings& timings) {
  const bool may_compose = shares_nodes(timings);
  std::vector<std::string> names;
  for (const Algorithm& entry : catalogue()) {
    if (entry.collective == timings[0]->problem.collective && entry.name != default_algorithm &&
        !entry.is(Algorithm::in_network) && !entry.is(Algorithm::two_ranks) &&
        !entry.is(Algorithm::uses_defaults) && !entry.is(Algorithm::needs_racks) &&
        (!entry.is(Algorithm::composed) ||
         (may_compose && entry.collective != Collective::alltoall)))
      names.push_back(entry.name);
  }
  return {names};
}

std::vector<StandIn> textbook_default(Collective collective, Bytes long_from_bytes,
                                      int ranges_by_leaders) {
  std::vector<StandIn> stand_ins;
  for (const int range : {0, 1}) {
    const std::string flat = flat_candidates(collective)[range];
    stand_ins.push_back({range * long_from_bytes,
                         range < ranges_by_leaders ? through_leaders(collective, flat) : flat});
  }
  return stand_ins;
}

std::vector<StandIn> find_stand_ins(const Physics& physics, const Timings& timings,
                                    const Candidates& candidates, Thoroughness thoroughness) {
  const std::vector<std::string>& names = candidates.names;
  std::vector<std::vector<Likeness>> jobs =
      jobs_to_compare(timings, thoroughness == Thoroughness::rough);
  // The real network may not hold the larger job.
  Physics boundless = physics;
  boundless.network = {};
  std::set<double> distinct;
  for (std::vector<Likeness>& job : jobs) {
    parallel_for(job.size(), [&](std::size_t index) {
      compare_with(physics, names, job[index]);
      if (&job == jobs.data()) scale_up(boundless, names, job[index]);
    });
    for (const Likeness& each : job) distinct.insert(std::round(each.position()));
  }
  const std::vector<double> positions(distinct.begin(), distinct.end());
  std::vector<std::vector<double>> costs(positions.size());
  for (std::size_t size = 0; size < positions.size(); ++size) {
    for (std::size_t candidate = 0; candidate < names.size(); ++candidate)
      costs[size].push_back(mismatch_at(jobs, positions[size], candidate));
  }
  const std::vector<std::size_t> path =
      cheapest_path(costs, misfit(std::log(candidates.worth_a_switch)));
  std::vector<StandIn> stand_ins = {{0, names[path[0]]}};
  for (std::size_t size = 1; size < path.size(); ++size) {
    const auto from_bytes = std::llround(std::exp2((positions[size - 1] + positions[size]) / 2));
    if (path[size] != path[size - 1] && from_bytes > stand_ins.back().from_bytes)
      stand_ins.push_back({from_bytes, names[path[size]]});
  }
  return stand_ins;
}

}  // namespace collcast
