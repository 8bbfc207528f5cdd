#include "advice/selection/select.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "advice/selection/judgement.hpp"
#include "advice/selection/planned_candidates.hpp"
#include "advice/selection/side_effects.hpp"
#include "collectives/algorithms/defaults.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/parallel.hpp"
#include "collectives/forecast/sweep.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// A further rule must save this much, in the logarithm of time, summed over the sizes that it
/// covers.
constexpr double rule_penalty = 0.03;
/// A rule may run on through a size at which it is this close to the default.
constexpr double tolerated_gain = 0.97;
constexpr double crossover_precision = 0.002;
/// From this many ranks on, forecasts are slow estimates that are good to a few percent. The search
/// then tries every candidate only at each `coarse_stride`th size, and places crossovers roughly.
constexpr Rank least_large_ranks = 1 << 14;
constexpr std::size_t coarse_stride = 3;
constexpr double coarse_crossover_precision = 0.1;

/// Errors at neighbouring sizes go together, so a rule's deviation is the mean of theirs.
Rule rule_from(Bytes from_bytes, const std::vector<Judgement>& stretch) {
  std::vector<double> log_gains;
  std::vector<double> deviations;
  for (const Judgement& each : stretch) {
    log_gains.push_back(std::log(each.gain.value));
    deviations.push_back(each.gain.deviation);
  }
  const Ratio gain{std::exp(mean_of(log_gains)), mean_of(deviations)};
  const Judgement& weakest = *std::ranges::max_element(stretch, {}, &Judgement::basis);
  return {.from_bytes = from_bytes,
          .choice = weakest.choice,
          .gain = gain.value,
          .gain_low = gain.low(),
          .gain_high = gain.high(),
          .evidence = weakest.choice.is_default() ? "" : weakest.evidence()};
}

double mean_log_gain(const std::vector<std::vector<Judgement>>& judgements,
                     const std::vector<std::size_t>& path) {
  double sum = 0;
  for (std::size_t size = 0; size < path.size(); ++size)
    sum += std::log(judgements[size][path[size]].gain.value);
  return sum / static_cast<double>(path.size());
}

class BlockSearch {
 public:
  BlockSearch(const Forecaster& forecaster, const SelectOptions& options, Block block)
      : forecaster_(forecaster),
        options_(options),
        block_(std::move(block)),
        unit_(width_of(options.job.datatype.value_or(Datatype::float64))) {
    const Problem problem = problem_at(block_.from_ranks, 0);
    candidates_ = candidates_for(forecaster, problem, options.expressible, every_premise());
    std::erase_if(candidates_, [&](const Choice& choice) {
      // Once NCCL is told of the switches, it gives them reductions too.
      const bool moves_sums =
          problem.gpus && choice.entry != nullptr && choice.entry->is(Algorithm::in_network);
      return !choice.is_default() &&
             ((options.keeps_sums && moves_sums) ||
              (options.timed_only && !was_timed(forecaster, problem, choice)));
    });
    const auto lacking = [&](const Choice& choice) {
      return lacking_premises(options, problem, choice);
    };
    const auto barred = std::ranges::stable_partition(
        candidates_, [&](const Choice& choice) { return lacking(choice).empty(); });
    allowed_ = candidates_.size() - barred.size();
    for (const Choice& choice : barred) lacking_.merge(lacking(choice));
  }

  struct Outcome {
    Block block;
    double log_gain = 0;  ///< The mean over the sizes.
    /// How much more that would be if `lacking` were assumed. A collective lacks only one premise.
    double further_log_gain = 0;
    Premises lacking;
    std::vector<Bet> bets;
  };

  Outcome run() {
    const std::vector<Bytes> sizes = sizes_to_try();
    const std::vector<Bytes> switch_points =
        default_switch_points(problem_at(block_.from_ranks, 0));
    std::vector<std::vector<Judgement>> judgements(sizes.size());
    std::vector<std::vector<Judgement>> searched;
    std::vector<double> known_us(candidates_.size());
    for (std::size_t size = 0, last = 0; size < sizes.size(); ++size) {
      if (is_large() && size > 0 && size + 1 < sizes.size() && size < last + coarse_stride &&
          std::ranges::none_of(switch_points, [&](Bytes point) {
            return sizes[size - 1] < point && point <= sizes[size];
          }))
        continue;
      judgements[size] = searched.emplace_back(judge_all(sizes[size], known_us));
      for (std::size_t between = last + 1; between < size; ++between)
        judgements[between] = judge_winners(sizes[between], {&judgements[last], &judgements[size]});
      last = size;
    }
    const std::vector<std::size_t> path = best_path(judgements, allowed_);
    for (std::size_t begin = 0, end = 0; begin < sizes.size(); begin = end) {
      std::vector<Judgement> stretch;
      for (; end < sizes.size() && path[end] == path[begin]; ++end)
        stretch.push_back(judgements[end][path[end]]);
      const Bytes from =
          begin == 0 ? 0 : crossover(path[begin - 1], path[begin], sizes[begin - 1], sizes[begin]);
      block_.append(rule_from(from, stretch));
    }
    return {block_, mean_log_gain(judgements, path),
            mean_log_gain(searched, best_path(searched, candidates_.size())) -
                mean_log_gain(searched, best_path(searched, allowed_)),
            lacking_, bets_along(path, sizes, judgements)};
  }

  /// The rules for the collective's non-blocking form. Each reaches only as far as it was seen to
  /// win.
  [[nodiscard]] Block steered() const {
    Block block{block_.collective,     block_.from_ranks, block_.to_ranks,
                block_.ranks_per_node, {Rule{}},          true};
    Bytes last = 0;
    for (const Bytes bytes : sizes_to_try()) {
      const std::optional<SteeredChoice> found =
          steered_choice(forecaster_, problem_at(block_.from_ranks, bytes));
      block.append(found ? Rule{bytes, found->choice, found->gain.value, 0, found->gain.low(),
                                found->gain.high(), "physics alone"}
                         : Rule{last + 1});
      last = bytes;
    }
    return block;
  }

 private:
  [[nodiscard]] bool is_large() const { return block_.from_ranks >= least_large_ranks; }

  [[nodiscard]] std::vector<Bet> bets_along(
      const std::vector<std::size_t>& path, const std::vector<Bytes>& sizes,
      const std::vector<std::vector<Judgement>>& judgements) const {
    std::vector<Bet> bets;
    for (std::size_t size = 0; size < sizes.size() && !options_.least_gain; ++size) {
      const Judgement& best =
          *std::ranges::max_element(std::span(judgements[size]).first(allowed_), {},
                                    [](const Judgement& each) { return each.gain.value; });
      if (path[size] != 0 || best.gain.value < prior::worth_timing) continue;
      if (bets.empty() || bets.back().last_bytes != sizes[size - 1])
        bets.push_back({block_.collective, block_.from_ranks, block_.ranks_per_node, sizes[size]});
      bets.back().last_bytes = sizes[size];
      if (best.gain.value > bets.back().best.gain)
        bets.back().best = rule_from(sizes[size], {best});
    }
    return bets;
  }

  /// For each size, the candidate to take among the first `count`.
  [[nodiscard]] std::vector<std::size_t> best_path(
      const std::vector<std::vector<Judgement>>& judgements, std::size_t count) const {
    std::vector<std::vector<double>> costs;
    for (const std::vector<Judgement>& at_size : judgements) {
      std::ranges::transform(std::span(at_size).first(count),
                             std::back_inserter(costs.emplace_back()),
                             [&](const Judgement& each) { return cost_of(each); });
    }
    const bool has_one_rule =
        !options_.expressible.sizes_of_gather &&
        (block_.collective == Collective::gather || block_.collective == Collective::scatter);
    return cheapest_path(costs, has_one_rule ? never_us : rule_penalty);
  }

  [[nodiscard]] Problem problem_at(Rank ranks, Bytes bytes) const {
    Request request = options_.job;
    request.collective = block_.collective;
    request.ranks = ranks;
    request.ppn = block_.ranks_per_node;
    request.bytes = bytes;
    return forecaster_.problem_for(request);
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

  [[nodiscard]] Judge judge_at(Bytes bytes) const {
    return {forecaster_, problem_at(block_.from_ranks, bytes), options_};
  }

  /// A rule also serves larger communicators, where it must not fall back to something slow.
  [[nodiscard]] bool may_serve(const Choice& choice, Bytes bytes) const {
    return runs_as_chosen(forecaster_, problem_at(block_.from_ranks, bytes), choice) &&
           (block_.collective == Collective::allgather || block_.to_ranks == block_.from_ranks ||
            runs_as_chosen(forecaster_, problem_at(block_.to_ranks, bytes), choice));
  }

  [[nodiscard]] double cost_of(const Judgement& judgement) const {
    constexpr double impossible = 1e3;
    const bool keeps_default = options_.expressible.keeps_default;
    if (judgement.choice.is_default()) return keeps_default ? 0 : impossible / 2;
    // A gain at other sizes does not make up for a call that a rule is expected to slow.
    if (!std::isfinite(judgement.merit) || (keeps_default && judgement.gain.value < tolerated_gain))
      return impossible;
    return -judgement.merit;
  }

  /// `known_us` holds each candidate's time at the last size where it was priced. Times grow with
  /// size, so one that was hopeless even then is not tried. Those that may be named come first, so
  /// that none of the others can put one of them out.
  std::vector<Judgement> judge_all(Bytes bytes, std::vector<double>& known_us) const {
    std::vector<std::size_t> order(candidates_.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::stable_sort(order, {}, [&](std::size_t index) {
      return std::pair(index >= allowed_, known_us[index]);
    });
    const Judge judge = judge_at(bytes);
    std::vector<Judgement> judgements = {judge.of(candidates_[0])};
    for (std::size_t index = 1; index < candidates_.size(); ++index)
      judgements.push_back({candidates_[index]});
    const double default_us = judgements[0].default_us;
    double to_beat_us = options_.expressible.keeps_default ? default_us : never_us;
    for (const std::size_t index : order) {
      throw_if_stopped();
      const Choice& choice = candidates_[index];
      if (known_us[index] > prior::hopeless_factor * to_beat_us || !may_serve(choice, bytes))
        continue;
      known_us[index] = judge.rough_us(choice);
      if (known_us[index] > prior::hopeless_factor * to_beat_us) continue;
      judgements[index] = judge.of(choice);
      to_beat_us = std::min(to_beat_us, default_us * std::exp(-judgements[index].merit));
    }
    return judgements;
  }

  /// Judges only what may be named, and was the best at one of the sizes `beside` this one.
  [[nodiscard]] std::vector<Judgement> judge_winners(
      Bytes bytes, std::initializer_list<const std::vector<Judgement>*> beside) const {
    std::vector<Judgement> judgements;
    judgements.reserve(candidates_.size());
    for (const Choice& choice : candidates_) judgements.push_back({choice});
    judgements[0].merit = 0;
    std::set<std::size_t> winners;
    for (const std::vector<Judgement>* const each : beside)
      winners.insert(best_path({*each}, allowed_)[0]);
    if (winners == std::set<std::size_t>{0}) return judgements;
    const Judge judge = judge_at(bytes);
    for (const std::size_t index : winners) {
      if (may_serve(candidates_[index], bytes)) judgements[index] = judge.of(candidates_[index]);
    }
    return judgements;
  }

  [[nodiscard]] Bytes crossover(std::size_t before, std::size_t after, Bytes low,
                                Bytes high) const {
    const auto is_better = [&](Bytes bytes) {
      const Judge judge = judge_at(bytes);
      const auto cost = [&](const Choice& choice) {
        return cost_of(may_serve(choice, bytes) ? judge.of(choice) : Judgement{choice});
      };
      return cost(candidates_[after]) < cost(candidates_[before]);
    };
    // Where the default switches algorithm, the crossover is usually that very size.
    if (high - unit_ > low && !is_better(high - unit_)) return high;
    const Bytes found = first_size_where(
        is_better, low, high, unit_, is_large() ? coarse_crossover_precision : crossover_precision);
    // A protocol switch is at a round size too.
    const auto round = static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(found)));
    return round > low && round % unit_ == 0 && is_better(round) ? round : found;
  }

  const Forecaster& forecaster_;
  const SelectOptions& options_;
  Block block_;
  Bytes unit_;
  std::vector<Choice> candidates_;
  std::size_t allowed_ = 0;  ///< The first so many may be named. The others need `lacking_`.
  Premises lacking_;
};

}  // namespace

SelectionTable select(const Machine& machine, const SelectOptions& options) {
  const std::set<Rank> ranks(options.ranks.begin(), options.ranks.end());
  if (ranks.empty() || *ranks.begin() < 2) throw Error("ranks: a table is for 2 ranks or more");
  if (ranks.size() * options.collectives.size() * options.ranks_per_node.size() >
      max_table_blocks) {
    throw Error("a table has a limit of " + std::to_string(max_table_blocks) +
                " combinations of collective, ranks and ranks per node");
  }
  const Forecaster forecaster(machine, options.job.model);
  SelectionTable table{options.job.library.value_or(forecaster.timed().library())};
  table.gpus = gpus_for(machine, under(table.library));
  if (!options.expressible.is_plan) table.assumed = options.assumed;
  table.placement = options.job.placement;
  for (const Rank per_node : options.ranks_per_node) {
    for (const Collective collective : options.collectives) {
      if (!options.may_change(collective)) continue;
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
  std::vector<BlockSearch::Outcome> outcomes(order.size());
  std::vector<Block> steered(order.size());
  parallel_for(order.size(), [&](std::size_t turn) {
    BlockSearch search(forecaster, options, table.blocks[order[turn]]);
    if (options.expressible.is_plan) steered[order[turn]] = search.steered();
    outcomes[order[turn]] = search.run();
  });
  const auto factor = [&](double log_gain) {
    return std::exp(log_gain / static_cast<double>(outcomes.size()));
  };
  table.blocks.clear();
  for (const auto& [block, log_gain, further_log_gain, lacking, bets] : outcomes) {
    table.worth_timing.insert(table.worth_timing.end(), bets.begin(), bets.end());
    table.blocks.push_back(block);
    table.gain *= factor(log_gain);
    for (const Premise premise : lacking)
      table.further_gains.try_emplace(premise, 1).first->second *= factor(further_log_gain);
  }
  std::ranges::copy_if(steered, std::back_inserter(table.blocks), [](const Block& block) {
    return !std::ranges::all_of(block.rules, &Choice::is_default, &Rule::choice);
  });
  std::ranges::stable_sort(table.worth_timing, std::greater<>(),
                           [](const Bet& each) { return each.best.gain; });
  spare_other_calls(table, forecaster, options);
  return table;
}

}  // namespace collcast
