#include "collectives/selection/select.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "collectives/algorithms/defaults.hpp"
#include "collectives/forecast/interval.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/forecast/sweep.hpp"

namespace collcast {
namespace {

/// A table needs thousands of forecasts, and only their order matters.
constexpr Effort table_effort{.simulated = 1024, .swept = 1 << 20, .sensitivities = false};
/// A further rule must save this much, in the logarithm of time, summed over the sizes that it
/// covers.
constexpr double rule_penalty = 0.03;
/// Times grow with size, so what was this far behind the present best at a smaller size is not
/// tried.
constexpr double hopeless_factor = 1.3;
constexpr double crossover_precision = 0.002;

bool may_be_named(const Algorithm& entry, const Machine& machine, const Problem& problem,
                  const Expressible& expressible) {
  if (entry.collective != problem.collective || entry.name == default_algorithm ||
      entry.is(Algorithm::two_ranks) || entry.objection_to(problem))
    return false;
  if (entry.is(Algorithm::in_network)) return machine.in_network && expressible.offload;
  if (entry.is(Algorithm::composed) && problem.layout.ranks_per_node == 1) return false;
  // A table would change such an algorithm's parts under us.
  return !entry.is(Algorithm::uses_defaults) &&
         (expressible.any_algorithm || entry.name_in(problem.library) != nullptr);
}

double least_gain_of(const Machine& machine, Model model) {
  const auto error = machine.trust.fit_error.find(model);
  constexpr double untimed = 0.1;
  return machine.trust.calibrations.empty() || error == machine.trust.fit_error.end()
             ? untimed
             : std::clamp(error->second, 0.05, 0.2);
}

class BlockSearch {
 public:
  BlockSearch(const Machine& machine, const SelectOptions& options, Block block)
      : machine_(machine),
        options_(options),
        model_(model_for(machine, options.job.model)),
        block_(std::move(block)),
        unit_(width_of(options.job.datatype.value_or(Datatype::float64))),
        margin_(std::log1p(options.least_gain.value_or(least_gain_of(machine, model_)))),
        candidates_(
            candidates_for(machine, problem_at(block_.from_ranks, 0), options.expressible)) {}

  /// Returns the block with its rules, and the mean logarithm of its gain.
  std::pair<Block, double> run() {
    const std::vector<Bytes> sizes = sizes_to_try();
    std::vector<std::vector<double>> times_us;
    std::vector<std::vector<double>> costs;
    std::vector<double> known_us(candidates_.size());
    for (const Bytes bytes : sizes) {
      times_us.push_back(price_all(bytes, known_us));
      costs.emplace_back();
      for (std::size_t choice = 0; choice < candidates_.size(); ++choice)
        costs.back().push_back(cost_of(choice, times_us.back()[choice]));
    }
    const bool has_one_rule =
        !options_.expressible.sizes_of_gather &&
        (block_.collective == Collective::gather || block_.collective == Collective::scatter);
    const std::vector<std::size_t> path =
        cheapest_path(costs, has_one_rule ? never_us : rule_penalty);
    double total_gain = 0;
    for (std::size_t begin = 0, end = 0; begin < sizes.size(); begin = end) {
      double gain = 0;
      for (; end < sizes.size() && path[end] == path[begin]; ++end) {
        const double ratio = times_us[end][0] / times_us[end][path[end]];
        gain += std::isfinite(ratio) && ratio > 0 ? std::log(ratio) : 0;
      }
      const Bytes from =
          begin == 0 ? 0 : crossover(path[begin - 1], path[begin], sizes[begin - 1], sizes[begin]);
      block_.append(
          {from, candidates_[path[begin]], std::exp(gain / static_cast<double>(end - begin))});
      total_gain += gain;
    }
    return {block_, total_gain / static_cast<double>(sizes.size())};
  }

 private:
  [[nodiscard]] Problem problem_at(Rank ranks, Bytes bytes) const {
    Request request = options_.job;
    request.collective = block_.collective;
    request.ranks = ranks;
    request.ppn = block_.ranks_per_node;
    request.bytes = bytes;
    return problem_for(machine_, request);
  }

  /// Doublings, and the sizes at which the default changes, where the gain can jump.
  [[nodiscard]] std::vector<Bytes> sizes_to_try() const {
    if (block_.collective == Collective::barrier) return {0};
    const auto whole = [&](Bytes bytes) {
      return options_.job.datatype || bytes > unit_ ? ceil_div(bytes, unit_) * unit_ : bytes;
    };
    std::set<Bytes> sizes = {whole(options_.largest_bytes)};
    for (Bytes bytes = std::max<Bytes>(1, options_.smallest_bytes); bytes < options_.largest_bytes;
         bytes *= 2)
      sizes.insert(whole(bytes));
    for (const Bytes bytes : default_switch_points(problem_at(block_.from_ranks, 0))) {
      if (bytes > options_.smallest_bytes && bytes < options_.largest_bytes)
        sizes.insert(whole(bytes));
    }
    return {sizes.begin(), sizes.end()};
  }

  /// A rule also serves larger communicators, where it must not fall back to something slow.
  [[nodiscard]] double time_us(std::size_t index, Bytes bytes) const {
    const Choice& choice = candidates_[index];
    const Problem problem = problem_at(block_.from_ranks, bytes);
    if (!runs_as_chosen(machine_, problem, choice)) return never_us;
    if (block_.collective != Collective::allgather &&
        !runs_as_chosen(machine_, problem_at(block_.to_ranks, bytes), choice))
      return never_us;
    return choice_us(machine_, model_, problem, choice) *
           (options_.adjustment ? options_.adjustment(problem, choice) : 1);
  }

  [[nodiscard]] double cost_of(std::size_t choice, double us) const {
    constexpr double impossible = 1e3;
    if (!std::isfinite(us)) return impossible;
    const double handicap =
        choice == 0 ? (options_.expressible.keeps_default ? 0 : impossible / 2) : margin_;
    return std::log(us + 1e-9) + handicap;
  }

  /// `known_us` holds each candidate's time at the last size where it was priced.
  std::vector<double> price_all(Bytes bytes, std::vector<double>& known_us) const {
    std::vector<std::size_t> order(candidates_.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin() + 1, order.end(), [&](std::size_t one, std::size_t other) {
      return known_us[one] < known_us[other];
    });
    std::vector<double> times_us(candidates_.size(), never_us);
    double best_us = never_us;
    for (const std::size_t choice : order) {
      if (choice > 0 && known_us[choice] > hopeless_factor * best_us) break;
      times_us[choice] = time_us(choice, bytes);
      if (std::isfinite(times_us[choice])) known_us[choice] = times_us[choice];
      if (choice > 0 || options_.expressible.keeps_default)
        best_us = std::min(best_us, times_us[choice]);
    }
    return times_us;
  }

  [[nodiscard]] Bytes crossover(std::size_t before, std::size_t after, Bytes low,
                                Bytes high) const {
    const auto is_better = [&](Bytes bytes) {
      return cost_of(after, time_us(after, bytes)) < cost_of(before, time_us(before, bytes));
    };
    // Where the default switches algorithm, the crossover is usually that very size.
    if (high - unit_ > low && !is_better(high - unit_)) return high;
    const Bytes found = first_size_where(is_better, low, high, unit_, crossover_precision);
    // A protocol switch is at a round size too.
    const auto round = static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(found)));
    return round > low && round % unit_ == 0 && is_better(round) ? round : found;
  }

  const Machine& machine_;
  const SelectOptions& options_;
  Model model_;
  Block block_;
  Bytes unit_;
  double margin_;
  std::vector<Choice> candidates_;
};

}  // namespace

std::vector<Choice> candidates_for(const Machine& machine, const Problem& problem,
                                   const Expressible& expressible) {
  std::vector<Choice> choices(1);
  for (const Algorithm& entry : catalogue()) {
    if (!may_be_named(entry, machine, problem, expressible)) continue;
    std::vector<Bytes> segments = {0};
    if (expressible.options && entry.is(Algorithm::segments))
      segments.insert(segments.end(), {8 * kibibyte, 32 * kibibyte, 256 * kibibyte});
    // Open MPI's rules can set only the number of chains; other fan-outs come from its parameters.
    std::vector<std::optional<int>> fanouts = {std::nullopt};
    if (entry.name == "chain") {
      fanouts = {2, 4};
    } else if (entry.is(Algorithm::fans_out) && expressible.any_algorithm &&
               !entry.is(Algorithm::in_network)) {
      fanouts = {4, 8};
    }
    for (const Bytes segment_bytes : segments) {
      for (const std::optional<int> fanout : fanouts)
        choices.push_back({entry.name, segment_bytes, fanout});
    }
  }
  return choices;
}

bool runs_as_chosen(const Machine& machine, const Problem& problem, const Choice& choice) {
  if (choice.is_default()) return true;
  if (choice.segment_bytes > 0 && choice.segment_bytes >= problem.bytes()) return false;
  return plan_for(machine, choice.applied_to(problem), choice.algorithm).schedule.algorithm ==
         choice.algorithm;
}

double choice_us(const Machine& machine, Model model, const Problem& problem,
                 const Choice& choice) {
  const Schedule schedule =
      plan_for(machine, choice.applied_to(problem), choice.algorithm).schedule;
  const std::optional<Timing> timing = evaluate(machine, model, schedule, table_effort);
  return timing ? timing->slowest_us *
                      std::exp(
                          assess(machine, model, schedule, *timing, Statistic::max).log_correction)
                : never_us;
}

std::pair<Choice, double> best_choice(const Machine& machine, Model model, const Problem& problem,
                                      const Expressible& expressible) {
  std::pair<Choice, double> best(Choice{}, never_us);
  for (const Choice& choice : candidates_for(machine, problem, expressible)) {
    const double time_us = runs_as_chosen(machine, problem, choice)
                               ? choice_us(machine, model, problem, choice)
                               : never_us;
    if (time_us < best.second) best = {choice, time_us};
  }
  return best;
}

SelectionTable select(const Machine& machine, const SelectOptions& options) {
  const std::set<Rank> ranks(options.ranks.begin(), options.ranks.end());
  if (ranks.empty() || *ranks.begin() < 2) throw Error("ranks: a table is for 2 ranks or more");
  if (ranks.size() * options.collectives.size() * options.ranks_per_node.size() >
      max_table_blocks) {
    throw Error("a table has a limit of " + std::to_string(max_table_blocks) +
                " combinations of collective, ranks and ranks per node");
  }
  SelectionTable table{options.job.library.value_or(library_of(machine))};
  for (const Rank per_node : options.ranks_per_node) {
    for (const Collective collective : options.collectives) {
      for (auto count = ranks.begin(); count != ranks.end(); ++count) {
        table.blocks.push_back({collective, *count,
                                std::next(count) == ranks.end() ? *count : *std::next(count) - 1,
                                per_node});
      }
    }
  }
  // The largest first, so that no core is left with one of them at the end.
  std::vector<std::size_t> order(table.blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](std::size_t index) { return table.blocks[index].from_ranks; });
  std::vector<double> log_gains(order.size());
  parallel_for(order.size(), [&](std::size_t turn) {
    Block& block = table.blocks[order[turn]];
    std::tie(block, log_gains[turn]) = BlockSearch(machine, options, block).run();
  });
  table.gain = std::exp(mean_of(log_gains));
  return table;
}

}  // namespace collcast
