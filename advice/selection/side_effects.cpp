#include "advice/selection/side_effects.hpp"

#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "collectives/forecast/parallel.hpp"
#include "collectives/libraries/implementation.hpp"

namespace collcast {
namespace {

/// Two forecasts by the fast paths may differ by this much for no reason.
constexpr double least_side_effect = 0.02;
/// The least gain for which `select` writes a rule, so a loss of as much is not accepted.
constexpr double notable_side_effect = 0.05;

struct RulePlace {
  std::size_t block = 0;
  std::size_t rule = 0;

  auto operator<=>(const RulePlace&) const = default;
};

/// What a rule does to a call that the table leaves to the default.
struct SideEffect {
  RulePlace place;
  std::set<Bytes> sizes;  ///< Of the parts of that call that follow the rule.
  double log_loss = 0;
};

/// The rules for one number of ranks per node, as the library would apply them.
class LoadedTable {
 public:
  LoadedTable(SelectionTable& table, const Forecaster& forecaster, const SelectOptions& options,
              Rank ranks_per_node)
      : table_(table), forecaster_(forecaster), options_(options), ranks_per_node_(ranks_per_node) {
    const Bytes unit = width_of(options.job.datatype.value_or(Datatype::int8));
    for (Bytes bytes = std::max<Bytes>(1, options.smallest_bytes); bytes < options.largest_bytes;
         bytes *= 2)
      sizes_.insert(ceil_div(bytes, unit) * unit);
    sizes_.insert(ceil_div(options.largest_bytes, unit) * unit);
  }

  /// Returns the change in the sum of the blocks' mean logarithms of gain.
  double spare() {
    const double before = worth();
    // A range that goes back to the default may be harmed in its turn.
    std::vector<SideEffect> effects;
    do {
      effects = side_effects();
    } while (cut_notable(effects));
    discount(effects);
    return worth() - before;
  }

 private:
  [[nodiscard]] Problem problem_at(Collective collective, Rank ranks, Bytes bytes) const {
    Request request = options_.job;
    request.library = table_.library;
    request.collective = collective;
    request.ranks = ranks;
    request.ppn = ranks_per_node_;
    request.bytes = bytes;
    return forecaster_.problem_for(request);
  }

  [[nodiscard]] Rule& rule_at(const RulePlace& place) const {
    return table_.blocks[place.block].rules[place.rule];
  }

  /// Nothing where the default applies.
  [[nodiscard]] std::optional<RulePlace> find(Collective collective, Rank ranks,
                                              Bytes bytes) const {
    const auto block = std::ranges::find_if(table_.blocks, [&](const Block& each) {
      return each.ranks_per_node == ranks_per_node_ && each.collective == collective &&
             ranks >= each.from_ranks && ranks <= each.to_ranks;
    });
    if (block == table_.blocks.end()) return std::nullopt;
    const auto after = std::ranges::upper_bound(block->rules, bytes, {}, &Rule::from_bytes);
    if (after == block->rules.begin() || (after - 1)->choice.is_default()) return std::nullopt;
    return RulePlace{static_cast<std::size_t>(block - table_.blocks.begin()),
                     static_cast<std::size_t>(after - 1 - block->rules.begin())};
  }

  /// The calls that are left to a default which may be built from calls that have rules.
  [[nodiscard]] std::vector<Problem> exposed_calls() const {
    std::set<Collective> governed;
    for (const Block& block : table_.blocks) {
      if (block.ranks_per_node != ranks_per_node_ ||
          std::ranges::all_of(block.rules, &Choice::is_default, &Rule::choice))
        continue;
      const std::vector<Collective> more =
          implementation_of(table_.library)
              .also_governed(problem_at(block.collective, block.from_ranks, 0));
      governed.insert(more.begin(), more.end());
    }
    std::vector<Problem> calls;
    for (const Collective collective : governed) {
      for (const Rank ranks : options_.ranks) {
        for (const Bytes bytes : collective == Collective::barrier ? std::set<Bytes>{0} : sizes_) {
          if (!find(collective, ranks, bytes))
            calls.push_back(problem_at(collective, ranks, bytes));
        }
      }
    }
    return calls;
  }

  /// By physics alone: timings of the default were taken with no table loaded.
  [[nodiscard]] double default_us(const Problem& call) const {
    constexpr Effort effort{.simulated = 1024, .swept = 1 << 20, .sensitivities = false};
    const std::optional<Timing> timing = evaluate(forecaster_.machine(), forecaster_.model(),
                                                  build_schedule(call, default_algorithm), effort);
    return timing ? timing->slowest_us : never_us;
  }

  [[nodiscard]] std::vector<SideEffect> effects_on(Problem call) const {
    std::map<RulePlace, std::set<Bytes>> reached;
    const LoadedRules watching = [&](Collective collective, Rank ranks, Bytes bytes) {
      const auto place = find(collective, ranks, bytes);
      if (place && !rule_at(*place).choice.resolved(collective).entry->is(Algorithm::in_network))
        reached[*place].insert(bytes);
      return Choice{};
    };
    call.rules = &watching;
    (void)build_schedule(call, default_algorithm);
    call.rules = nullptr;
    const double untouched_us = reached.empty() ? never_us : default_us(call);
    std::vector<SideEffect> effects;
    for (const auto& each : reached) {
      const LoadedRules alone = [&](Collective collective, Rank ranks, Bytes bytes) {
        return find(collective, ranks, bytes) == each.first ? rule_at(each.first).choice : Choice{};
      };
      Problem governed = call;
      governed.rules = &alone;
      const double log_loss = std::log(default_us(governed) / untouched_us);
      if (std::isfinite(log_loss) && log_loss > std::log1p(least_side_effect))
        effects.push_back({each.first, each.second, log_loss});
    }
    return effects;
  }

  [[nodiscard]] std::vector<SideEffect> side_effects() const {
    const std::vector<Problem> calls = exposed_calls();
    std::vector<std::vector<SideEffect>> by_call(calls.size());
    parallel_for(calls.size(),
                 [&](std::size_t index) { by_call[index] = effects_on(calls[index]); });
    std::vector<SideEffect> all;
    for (const std::vector<SideEffect>& effects : by_call)
      all.insert(all.end(), effects.begin(), effects.end());
    return all;
  }

  /// Leaves the sizes from `first` up to below `end` to the default.
  static void cut(Block& block, Bytes first, Bytes end) {
    const std::vector<Rule> rules = std::exchange(block.rules, {});
    for (std::size_t index = 0; index < rules.size(); ++index) {
      const Bytes next = index + 1 < rules.size() ? rules[index + 1].from_bytes : max_bytes + 1;
      Rule rule = rules[index];
      if (rule.from_bytes < first) block.append(rule);
      if (next > first && rule.from_bytes < end) block.append({std::max(first, rule.from_bytes)});
      rule.from_bytes = std::max(end, rule.from_bytes);
      if (next > end) block.append(rule);
    }
  }

  /// Only doublings were tried, so a cut reaches to those on either side. False if there is none.
  bool cut_notable(const std::vector<SideEffect>& effects) {
    std::set<std::tuple<std::size_t, Bytes, Bytes>> cuts;
    for (const auto& [place, sizes, log_loss] : effects) {
      if (log_loss <= std::log1p(notable_side_effect)) continue;
      const Block& block = table_.blocks[place.block];
      const bool has_one_rule =
          block.collective == Collective::barrier ||
          (!options_.expressible.sizes_of_gather &&
           (block.collective == Collective::gather || block.collective == Collective::scatter));
      const Bytes first = rule_at(place).from_bytes;
      const Bytes end = block.last_bytes(place.rule).value_or(max_bytes) + 1;
      for (const Bytes bytes : sizes) {
        const bool from_start = has_one_rule || bytes / 2 <= std::max(first, *sizes_.begin());
        const bool to_end = has_one_rule || 2 * bytes > *sizes_.rbegin();
        cuts.emplace(place.block, from_start ? first : bytes / 2 + 1,
                     to_end ? end : std::min(end, 2 * bytes));
      }
    }
    for (const auto& [block, first, end] : cuts) cut(table_.blocks[block], first, end);
    return !cuts.empty();
  }

  /// The share of the searched sizes that a rule covers.
  [[nodiscard]] double share_of(const RulePlace& place) const {
    const Block& block = table_.blocks[place.block];
    const auto first = sizes_.lower_bound(rule_at(place).from_bytes);
    const auto end = sizes_.upper_bound(block.last_bytes(place.rule).value_or(max_bytes));
    return static_cast<double>(std::distance(first, end)) / static_cast<double>(sizes_.size());
  }

  /// A call that loses counts as much as one that gains.
  void discount(const std::vector<SideEffect>& effects) {
    std::map<RulePlace, double> log_losses;
    for (const SideEffect& effect : effects) log_losses[effect.place] += effect.log_loss;
    for (const auto& [place, log_loss] : log_losses) {
      Rule& rule = rule_at(place);
      const double calls = std::max(1.0, share_of(place) * static_cast<double>(sizes_.size()));
      for (double* const gain : {&rule.gain, &rule.gain_low, &rule.gain_high})
        *gain /= std::exp(log_loss / calls);
      if (rule.gain <= 1) rule = {rule.from_bytes};
    }
    for (Block& block : table_.blocks) {
      for (const Rule& rule : std::exchange(block.rules, {})) block.append(rule);
    }
  }

  [[nodiscard]] double worth() const {
    double sum = 0;
    for (RulePlace place; place.block < table_.blocks.size(); ++place.block) {
      for (place.rule = 0; place.rule < table_.blocks[place.block].rules.size(); ++place.rule)
        sum += share_of(place) * std::log(rule_at(place).gain);
    }
    return sum;
  }

  SelectionTable& table_;
  const Forecaster& forecaster_;
  const SelectOptions& options_;
  Rank ranks_per_node_;
  std::set<Bytes> sizes_;
};

}  // namespace

void spare_other_calls(SelectionTable& table, const Forecaster& forecaster,
                       const SelectOptions& options) {
  // No library loads a table that may name any algorithm.
  if (options.expressible.any_algorithm || table.blocks.empty()) return;
  double change = 0;
  for (const Rank ranks_per_node : options.ranks_per_node)
    change += LoadedTable(table, forecaster, options, ranks_per_node).spare();
  const bool keeps_a_rule = std::ranges::any_of(table.blocks, [](const Block& block) {
    return !std::ranges::all_of(block.rules, &Choice::is_default, &Rule::choice);
  });
  table.gain =
      keeps_a_rule ? table.gain * std::exp(change / static_cast<double>(table.blocks.size())) : 1;
}

}  // namespace collcast
