#include "advice/planning/plan_search.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advice/planning/prospects.hpp"
#include "advice/tuning/program_trial.hpp"
#include "collectives/forecast/parallel.hpp"

namespace collcast {
namespace {

constexpr int most_trial_runs = 3;
/// Calls with less of the collectives' time cannot repay another turn.
constexpr double least_share_for_a_turn = 0.005;
constexpr std::size_t most_in_a_later_turn = 6;
constexpr double usual_least_planned_gain = 0.03;
/// A rule that saves less of the run is not worth the change.
constexpr double least_saved_share = 0.0005;
constexpr double as_good = 1.05;

PlanRule rule_for_like(const LikeCalls& calls, ByteInterval bytes) {
  const bool has_placement = calls.ranks_per_node > 1 && calls.ranks > calls.ranks_per_node;
  return {.call = calls.call,
          .ranks = {calls.ranks, calls.ranks},
          .ranks_per_node = {calls.ranks_per_node, calls.ranks_per_node},
          .placement = has_placement ? std::optional(calls.placement) : std::nullopt,
          .bytes = calls.call.has_size() ? bytes : ByteInterval{}};
}

/// A rule without its choices, and the call that stands for all that it covers.
struct Cell {
  PlanRule rule;
  Layout layout;
  Bytes bytes = 0;
};

/// For a program of which nothing is known: the job, its halves and quarters, and single nodes,
/// each with full nodes, emptier ones and one rank on a node.
std::vector<Cell> cells_of_any_program(PlannedCall call, const Layout& job) {
  constexpr Bytes size_step = 4;
  constexpr Bytes largest_forecast = 64 * mebibyte;
  constexpr int most_halvings = 3;
  std::vector<Cell> cells;
  const auto add = [&](Rank nodes, Rank per_node, Rank from_ranks, Rank from_per_node) {
    const Layout layout{std::min(job.ranks, nodes * per_node), per_node};
    const PlanRule rule{call, {from_ranks}, {from_per_node}};
    if (layout.ranks < 2) return;
    for (Bytes bytes = 16, from = 1; call.has_size() && from > 0; bytes *= size_step) {
      const bool is_last =
          bytes * (is_sized_per_block(call.collective) ? layout.ranks : 1) >= largest_forecast;
      cells.push_back({rule, layout, bytes});
      cells.back().rule.bytes = {from, is_last ? max_bytes : 2 * bytes};
      from = is_last ? 0 : 2 * bytes + 1;
    }
    if (!call.has_size()) cells.push_back({rule, layout});
  };
  const Rank full = job.ranks_per_node;
  for (const Rank per_node :
       std::set<Rank, std::greater<>>{full, std::min(full, std::max(2, full / 2)), 1}) {
    const Rank from_per_node = per_node == full ? full : std::min(per_node, 2);
    Rank nodes = job.nodes();
    for (int halvings = 0; nodes > 1 && halvings <= most_halvings;
         ++halvings, nodes = (nodes + 1) / 2) {
      const Rank fewer = halvings == most_halvings ? 1 : (nodes + 1) / 2;
      add(nodes, per_node, fewer * per_node + 1, from_per_node);
    }
    add(1, per_node, 2, from_per_node);
  }
  return cells;
}

class PlanSearcher {
 public:
  PlanSearcher(const Machine& machine, const Layout& job, const SelectOptions& selection,
               PlanSearch& result)
      : prospector_(machine, selection), job_(job), selection_(selection), result_(result) {}

  [[nodiscard]] Plan first_trial(const Profile* profile) const {
    std::vector<Cell> cells;
    for (const ProfileEntry& entry :
         profile == nullptr ? std::vector<ProfileEntry>() : profile->entries) {
      if (entry.ranks < 2 || entry.ranks > job_.ranks || !selection_.may_change(entry.collective))
        continue;
      const LikeCalls calls{{entry.collective},
                            entry.ranks,
                            std::min(entry.ranks, entry.ranks_per_node),
                            entry.placement};
      cells.push_back(
          {rule_for_like(calls, {entry.bytes, entry.bytes}), calls.layout(), entry.bytes});
    }
    for (const PlannedCall call : plannable_calls()) {
      if (call.form != PlannedCall::Form::nonblocking && selection_.may_change(call.collective))
        std::ranges::move(cells_of_any_program(call, job_), std::back_inserter(cells));
    }
    Plan plan{.rules = std::vector<PlanRule>(cells.size())};
    parallel_for(cells.size(), [&](std::size_t index) {
      const auto& [rule, layout, bytes] = cells[index];
      plan.rules[index] = rule;
      plan.rules[index].choices = prospector_.shortlist(rule.call, layout, bytes);
    });
    return plan;
  }

  void take_in(const std::vector<CallOutcomes>& outcomes, const Plan& tried, double run_s) {
    run_us_ = 1e6 * run_s;
    for (auto& entry : seen_) entry.second.count = 0;
    for (const CallOutcomes& each : outcomes) {
      if (!selection_.may_change(each.calls.call.collective) ||
          each.passed_on == PassedOn::other_group ||
          (each.calls.call.has_size() && each.bytes.last == 0) ||
          each.rule >= std::ssize(tried.rules))
        continue;
      SeenCalls& seen = seen_[each.calls];
      seen.count += each.count;
      seen.bytes = {std::min(seen.bytes.first, each.bytes.first),
                    std::max(seen.bytes.last, each.bytes.last)};
      seen.needs_order |= each.passed_on == PassedOn::order;
      if (each.passed_on == PassedOn::gpu || each.passed_on == PassedOn::threads) {
        seen.obstacle = each.passed_on;
        add_once(result_.warnings,
                 fmt::format("no plan can serve {} here, because {}",
                             each.passed_on == PassedOn::gpu ? "any call" : "non-blocking calls",
                             describe(*each.passed_on)));
      }
      for (std::uint32_t index = 0;
           index < each.timed && each.passed_on.value_or(PassedOn::by_rule) == PassedOn::by_rule;
           ++index)
        seen.log_times_us[tried.rules[each.rule].choices.at(each.choice)].push_back(
            std::log(std::max(1e-3F, each.times_us.at(index))));
    }
    kinds_.clear();
    for (const auto& [calls, seen] : seen_) kinds_.push_back({calls, &seen});
    parallel_for(kinds_.size(), [&](std::size_t index) {
      kinds_[index].prospects = prospector_.of(kinds_[index].calls, *kinds_[index].seen);
    });
  }

  /// Where much is at stake, the leaders and whatever could still overtake them. It has no rule if
  /// no turn could change the result.
  [[nodiscard]] Plan later_trial() const {
    double total_us = 0;
    for (const Kind& kind : kinds_) total_us += kind.stake_us();
    Plan plan;
    for (const Kind& kind : kinds_) {
      const std::vector<Prospect>& all = kind.prospects.all;
      if (all.empty() || kind.calls.call.form == PlannedCall::Form::nonblocking ||
          kind.stake_us() < least_share_for_a_turn * total_us)
        continue;
      const Prospect* const winner = kind.prospects.winner(least_gain());
      const double to_beat = (winner == nullptr ? 1 : winner->gain.value) * (1 + least_gain());
      std::vector<Choice> choices = {Choice{}};
      if (winner != nullptr) choices.push_back(winner->choice);
      const std::size_t settled = winner == nullptr || winner->is_timed ? choices.size() : 0;
      for (const Prospect& each : all) {
        if (&each != winner && each.gain.high() > to_beat &&
            kind.seen->times_of(each.choice) < CallOutcomes::most_times &&
            choices.size() < most_in_a_later_turn)
          choices.push_back(each.choice);
      }
      if (choices.size() == settled) continue;
      std::ranges::stable_sort(choices, {},
                               [&](const Choice& choice) { return kind.seen->times_of(choice); });
      plan.rules.push_back(rule_for_like(kind.calls, kind.seen->bytes));
      plan.rules.back().choices = choices;
    }
    // The other calls run as they will in the end.
    if (!plan.rules.empty()) std::ranges::copy(winning_rules(), std::back_inserter(plan.rules));
    return plan;
  }

  [[nodiscard]] std::vector<PlanRule> winning_rules() const {
    std::vector<PlanRule> rules;
    double heaviest_us = 0;
    for (std::size_t index = 0; index < kinds_.size(); ++index) {
      const Kind& kind = kinds_[index];
      const Prospect* winner = kind.prospects.winner(least_gain());
      if (winner == nullptr ||
          kind.stake_us() * (1 - 1 / winner->gain.value) < least_saved_share * run_us_)
        continue;
      // One rule is easier to read than two, so the last goes on where it is about as good.
      for (const Prospect& each : kind.prospects.all) {
        if (!rules.empty() && each.choice.entry == rules.back().choices[0].entry &&
            each.choice == rules.back().choices[0] && each.gain.low() > 1 + least_gain() &&
            each.gain.value * as_good >= winner->gain.value)
          winner = &each;
      }
      PlanRule rule = rule_for_like(kind.calls, reach_of(index, winner->choice));
      rule.choices = {winner->choice};
      rule.gain = winner->gain.value;
      rule.evidence = winner->is_timed ? "tried in the program" : "forecast";
      if (rules.empty() || !rules.back().covers(rule.call, kind.calls.layout()) ||
          rules.back().choices != rule.choices || rules.back().bytes.last + 1 < rule.bytes.first) {
        rules.push_back(rule);
        heaviest_us = 0;
      }
      // A rule that spans several sizes has the gain of the one that takes most time.
      rule.bytes.first = rules.back().bytes.first;
      rules.back().bytes = rule.bytes;
      if (kind.stake_us() >= heaviest_us) rules.back() = rule, heaviest_us = kind.stake_us();
    }
    return rules;
  }

  void count_candidates() const {
    for (const Kind& kind : kinds_) {
      result_.candidates += kind.prospects.all.size();
      result_.timed += std::ranges::count_if(kind.prospects.all, &Prospect::is_timed);
    }
  }

 private:
  struct Kind {
    LikeCalls calls;
    const SeenCalls* seen = nullptr;
    Prospects prospects;

    [[nodiscard]] double stake_us() const {
      return std::isfinite(prospects.default_us)
                 ? static_cast<double>(seen->count) * prospects.default_us
                 : 0;
    }
  };

  [[nodiscard]] double least_gain() const {
    return selection_.least_gain.value_or(usual_least_planned_gain);
  }

  /// Another input has other sizes. So a rule reaches up to twice as far as the sizes that were
  /// seen, if the forecast agrees, and never past half way to the program's next.
  [[nodiscard]] ByteInterval reach_of(std::size_t index, const Choice& choice) const {
    const Kind& kind = kinds_[index];
    const ByteInterval seen = kind.seen->bytes;
    if (!kind.calls.call.has_size()) return {};
    const auto is_neighbour = [&](std::size_t other) {
      return other < kinds_.size() &&
             rule_for_like(kind.calls, {})
                 .covers(kinds_[other].calls.call, kinds_[other].calls.layout());
    };
    ByteInterval reach{seen.first - seen.first / 2, std::min(max_bytes, 2 * seen.last)};
    if (is_neighbour(index - 1))
      reach.first =
          std::max(reach.first, (kinds_[index - 1].seen->bytes.last + seen.first) / 2 + 1);
    if (is_neighbour(index + 1))
      reach.last = std::min(reach.last, (seen.last + kinds_[index + 1].seen->bytes.first) / 2);
    const auto holds_at = [&](Bytes bytes, Bytes timed) {
      constexpr Bytes near = 8;
      return std::abs(bytes - timed) <= timed / near ||
             prospector_.is_ahead(kind.calls, choice, std::max<Bytes>(1, bytes / 8) * 8);
    };
    return {holds_at(reach.first, seen.first) ? reach.first : seen.first,
            holds_at(reach.last, seen.last) ? reach.last : seen.last};
  }

  Prospector prospector_;
  Layout job_;
  const SelectOptions& selection_;
  PlanSearch& result_;
  std::map<LikeCalls, SeenCalls> seen_;
  std::vector<Kind> kinds_;
  double run_us_ = 0;
};

}  // namespace

PlanSearch search_plan(const Machine& machine, const Layout& job, const SelectOptions& selection,
                       const Profile* profile, const PlanBench& bench) {
  PlanSearch result{{{job.ranks, job.ranks}, job.nodes()}};
  PlanSearcher searcher(machine, job, selection, result);
  bench.report_progress("forecasting the algorithms");
  Bench clock = bench;
  const auto runs_that_fit = [&] {
    return std::min<double>(bench.runs_left(), bench.seconds_left() / clock.program_s);
  };
  for (Plan trial = searcher.first_trial(profile); !trial.rules.empty();
       trial = searcher.later_trial()) {
    bench.report_progress(
        fmt::format("trying algorithms inside the program, run {}", ++result.trial_runs));
    const double before_s = bench.seconds_left();
    const std::optional<std::vector<CallOutcomes>> outcomes = bench.try_plan(trial);
    clock.program_s = std::max(clock.program_s, before_s - bench.seconds_left());
    if (!outcomes) {
      result.warnings.emplace_back(
          "the program failed or hung while algorithms were tried in it, so the plan has no rule");
      return result;
    }
    searcher.take_in(*outcomes, trial, clock.program_s);
    // A proof comes before a further trial.
    const double runs = runs_that_fit();
    if (result.trial_runs == most_trial_runs || runs < 1 ||
        (runs >= runs_of_a_proof && runs < runs_of_a_proof + 2))
      break;
  }
  searcher.count_candidates();
  result.plan.rules = searcher.winning_rules();
  if (result.plan.rules.empty())
    result.proof = {0, clock.program_s, clock.program_s, MeasuredGain{}};
  if (result.plan.rules.empty() || runs_that_fit() < runs_of_a_proof) return result;
  const ProgramTrial proof = try_on_program(
      [&](bool is_tuned) { return bench.run_under(is_tuned ? &result.plan : nullptr); }, clock,
      result.warnings);
  if (!proof.to_decide.empty()) result.unproved = result.plan.rules;
  if (proof.speedup.value_or(MeasuredGain{}).low <= 1) result.plan.rules.clear();
  result.proof = proof;
  return result;
}

}  // namespace collcast
