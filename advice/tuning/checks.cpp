#include "advice/tuning/checks.hpp"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "advice/tuning/samples.hpp"
#include "collectives/libraries/implementation.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// Two pairs of launches give an interval, three a useful one, and more than eight little more.
constexpr int fewest_pairs = 3;
constexpr int most_pairs = 8;
/// About what a launcher takes to start and end a job.
constexpr double launch_s = 1;
/// A median needs three samples, and after ten it varies less than launches do.
constexpr double fewest_samples = 3;
constexpr double most_samples = 10;
/// A call with no rule may be this much slower before its neighbours' rules are given up.
constexpr double tolerated_loss = 0.05;

/// The times of some calls, in launches with and without one table.
class Turns {
 public:
  Turns(std::vector<TrialCall> calls, const SelectionTable& table, double round_s,
        const Bench& bench, double budget_s)
      : calls_(std::move(calls)) {
    for (TrialCall& call : calls_) call.choice = {};
    const double left_after_s = bench.seconds_left() - budget_s;
    const auto left_s = [&] { return bench.seconds_left() - left_after_s; };
    const int pairs = static_cast<int>(std::clamp<double>(
        budget_s / (2 * (launch_s + fewest_samples * round_s)), fewest_pairs, most_pairs));
    for (int turn = 0; turn < 2 * pairs; ++turn) {
      const double mean_s = turn == 0 ? 0 : (budget_s - left_s()) / turn;
      if (turn % 2 == 0 && left_s() <= mean_s) break;
      const double each_s =
          std::clamp(left_s() / (2 * pairs - turn), 0.0, launch_s + most_samples * round_s);
      launches_.push_back(
          bench.time_launch(calls_, is_tuned_turn(turn) ? &table : nullptr, each_s));
    }
  }

  /// Each launch's mean over these calls. Each call counts by its own
  /// untouched time, so that a launch which missed one is not taken for a quick or slow one.
  [[nodiscard]] LaunchSamples pooled(const std::vector<std::size_t>& indices) const {
    std::vector<std::vector<double>> by_launch(launches_.size());
    for (const std::size_t index : indices) {
      const double usual = mean_of(of(index).untouched);
      for (std::size_t turn = 0; turn < launches_.size(); ++turn) {
        const Measurement* const row = row_for(launches_[turn], calls_[index]);
        if (row != nullptr && !std::isnan(usual))
          by_launch[turn].push_back(std::log(row->time_us) - usual);
      }
    }
    LaunchSamples samples;
    for (std::size_t turn = 0; turn < launches_.size(); ++turn) {
      if (!by_launch[turn].empty()) side_of(samples, turn).push_back(mean_of(by_launch[turn]));
    }
    return samples;
  }

  [[nodiscard]] LaunchSamples of(std::size_t index) const {
    LaunchSamples samples;
    for (std::size_t turn = 0; turn < launches_.size(); ++turn) {
      if (const Measurement* const row = row_for(launches_[turn], calls_[index]))
        side_of(samples, turn).push_back(std::log(row->time_us));
    }
    return samples;
  }

  /// Nothing if the call was timed too seldom.
  [[nodiscard]] std::optional<VerifiedCall> outcome(std::size_t index, const Choice& choice) const {
    const LaunchSamples samples = of(index);
    const std::optional<MeasuredGain> gain = samples.gain();
    if (!gain) return std::nullopt;
    VerifiedCall result{
        .call = calls_[index],
        .untouched_us = std::exp(mean_of(samples.untouched)),
        .tuned_us = std::exp(mean_of(samples.tuned)),
        .is_within_noise = gain->low <= 1 && gain->high >= 1,
        .gain = *gain,
        .launches = static_cast<int>(samples.untouched.size() + samples.tuned.size())};
    result.call.choice = choice;
    return result;
  }

 private:
  static std::vector<double>& side_of(LaunchSamples& samples, std::size_t turn) {
    return is_tuned_turn(static_cast<int>(turn)) ? samples.tuned : samples.untouched;
  }

  std::vector<TrialCall> calls_;
  std::vector<MeasurementSet> launches_;
};

std::vector<std::size_t> indices_from(std::size_t begin, std::size_t end) {
  std::vector<std::size_t> indices(end - begin);
  std::iota(indices.begin(), indices.end(), begin);
  return indices;
}

class Checks {
 public:
  Checks(const std::vector<TrialSite>& sites, const TrialPricer& pricer, const Bench& bench,
         Tuning& result)
      : sites_(sites), pricer_(pricer), bench_(bench), result_(result) {}

  std::vector<Proposal> run(std::vector<Proposal> proposals) {
    constexpr double share_for_rules = 2.0 / 3;
    const double budget_s =
        bench_.seconds_left() * (bystanders_of(proposals).empty() ? 1 : share_for_rules);
    std::erase_if(proposals, [&](Proposal widest) {
      widest.first_bytes = widest.floor_bytes;
      widest.last_bytes = widest.ceiling_bytes;
      return !can_be_written(widest, pricer_.selection.expressible);
    });
    const std::vector<Proposal> wanted = proposals;
    const double round_s = cut_to_budget(proposals, budget_s);
    if (proposals.empty()) {
      leave_undecided(wanted, "no time was left to check the rules; raise --budget");
      return {};
    }
    std::vector<TrialCall> calls;
    for (const Proposal& proposal : proposals) {
      for (const Bytes bytes : proposal.sizes) calls.push_back(proposal.call_at(bytes));
    }
    bench_.report_progress(fmt::format("checking {} rules at {} sizes, in turns with the default",
                                       proposals.size(), calls.size()));
    const Turns turns(calls, table_of(proposals, pricer_.selection), round_s, bench_, budget_s);
    for (std::size_t index = 0; index < calls.size(); ++index) {
      if (const auto outcome = turns.outcome(index, calls[index].choice))
        result_.verified.push_back(*outcome);
    }
    if (result_.verified.size() < calls.size()) warn_of_time();
    // Half of the risk goes to whole proposals, and half to parts picked after the fact.
    whole_risk_ = risk_of_false_gain / 2 / static_cast<double>(proposals.size());
    part_risk_ = risk_of_false_gain / 2 / static_cast<double>(calls.size());
    std::vector<Proposal> winners;
    std::vector<Proposal> undecided;
    std::size_t offset = 0;
    for (const Proposal& proposal : proposals) {
      keep_winning_parts(proposal, turns, offset, winners);
      const auto gain = turns.pooled(indices_from(offset, offset + proposal.sizes.size())).gain();
      if (!gain || gain->ratio >= 1 + pricer_.selection.least_gain.value_or(0))
        undecided.emplace_back(proposal).gain = gain.value_or(MeasuredGain{});
      offset += proposal.sizes.size();
    }
    if (winners.empty()) {
      leave_undecided(undecided,
                      "the launches were too few, or differed too much, to show a gain; raise "
                      "--budget, and tune on nodes that nothing else uses");
    }
    for (Proposal& winner : winners) carry_on_evidence(winner, pricer_);
    std::erase_if(winners, [&](const Proposal& each) {
      return !can_be_written(each, pricer_.selection.expressible);
    });
    drop_the_harmful(winners);
    return winners;
  }

 private:
  void leave_undecided(std::vector<Proposal> rules, const char* to_decide) {
    std::erase_if(rules, [&](const Proposal& each) {
      return !can_be_written(each, pricer_.selection.expressible);
    });
    result_.unproved = table_of(rules, pricer_.selection);
    if (!rules.empty()) result_.to_decide = to_decide;
  }

  /// Of a sample without the table and one with it, on average.
  [[nodiscard]] double sample_s(TrialCall call) const {
    const double tuned_s = pricer_.sample_s(call);
    call.choice = {};
    return (tuned_s + pricer_.sample_s(call)) / 2;
  }

  /// Takes off the sizes that promise least for their time, until each launch can time them all.
  /// Returns the seconds of one sample of those that are left.
  double cut_to_budget(std::vector<Proposal>& proposals, double budget_s) {
    // The rest is for starting the launches, and for calls that are slower than forecast.
    constexpr double share_for_samples = 0.5;
    std::vector<std::vector<double>> costs_s;
    double round_s = 0;
    for (const Proposal& proposal : proposals) {
      costs_s.emplace_back();
      for (const Bytes bytes : proposal.sizes)
        round_s +=
            costs_s.back().emplace_back(std::min(budget_s, sample_s(proposal.call_at(bytes))));
    }
    const auto last_s = [&](const std::vector<double>& costs) {
      if (costs.empty()) return 0.0;
      const Proposal& proposal = proposals[&costs - costs_s.data()];
      TrialCall call = proposal.call_at(proposal.sizes.back());
      const double tuned_us = pricer_.forecast_us(call);
      call.choice = {};
      return costs.back() /
             std::max(tolerated_loss, std::log(pricer_.forecast_us(call) / tuned_us));
    };
    while (2 * fewest_pairs * round_s > share_for_samples * budget_s || budget_s <= 0) {
      const auto dearest = std::ranges::max_element(costs_s, {}, last_s);
      if (dearest == costs_s.end() || budget_s <= 0 || dearest->empty()) {
        if (!proposals.empty()) warn_of_time();
        proposals.clear();
        break;
      }
      Proposal& proposal = proposals[dearest - costs_s.begin()];
      round_s -= dearest->back();
      dearest->pop_back();
      proposal.sizes.pop_back();
      if (!proposal.sizes.empty()) proposal.last_bytes = proposal.sizes.back();
      warn_of_time();
    }
    std::erase_if(proposals, [](const Proposal& each) { return each.sizes.empty(); });
    return round_s;
  }

  void warn_of_time() {
    add_once(result_.warnings,
             "the time ran out before every rule was checked, and no rule is kept unchecked; raise "
             "--budget");
  }

  /// A part begins and ends at a size where it won, and is slower at none between.
  void keep_winning_parts(const Proposal& proposal, const Turns& turns, std::size_t offset,
                          std::vector<Proposal>& winners) const {
    const std::size_t count = proposal.sizes.size();
    std::vector<MeasuredGain> gains;
    gains.reserve(count);
    for (std::size_t index = 0; index < count; ++index)
      gains.push_back(turns.of(offset + index).gain().value_or(MeasuredGain{0, 0, 0}));
    const double least_ratio = 1 + pricer_.selection.least_gain.value_or(0);
    const auto wins = [&](std::size_t index) {
      return gains[index].low > 1 && gains[index].ratio >= least_ratio;
    };
    const auto gain_of = [&](std::size_t begin, std::size_t end, double risk) {
      return turns.pooled(indices_from(offset + begin, offset + end))
          .gain(risk)
          .value_or(MeasuredGain{});
    };
    const bool wins_as_whole = gain_of(0, count, whole_risk_).low > 1;
    for (std::size_t begin = 0; begin < count; ++begin) {
      if (!wins(begin)) continue;
      std::size_t end = begin + 1;
      for (std::size_t next = end; next < count && gains[next].ratio >= 1; ++next) {
        if (wins(next)) end = next + 1;
      }
      if (wins_as_whole || gain_of(begin, end, part_risk_).low > 1) {
        Proposal& part = winners.emplace_back(proposal);
        part.sizes.assign(&proposal.sizes[begin], &proposal.sizes[end - 1] + 1);
        if (begin > 0) part.first_bytes = part.floor_bytes = part.sizes.front();
        if (end < count) part.last_bytes = part.ceiling_bytes = part.sizes.back();
        part.gain = gain_of(begin, end, risk_of_90);
      }
      begin = end - 1;
    }
  }

  /// Whether the rule can change a call that it was not timed for.
  [[nodiscard]] bool may_disturb(const Proposal& rule, const TrialCall& call) const {
    if (rule.covers(call)) return rule.call.ranks_per_node != call.ranks_per_node;
    if (bench_.table_disturbs_all) return true;
    const Problem problem = pricer_.problem_of(call);
    // Where nodes are shared, switching a table on takes calls from the node-aware layer.
    const bool shares_nodes = problem.layout.ranks_per_node > 1 && problem.layout.nodes() > 1;
    if (shares_nodes && rule.call.collective == call.collective) return true;
    Problem ruled = problem;
    ruled.collective = rule.call.collective;
    if (std::ranges::count(implementation_of(problem.library).also_governed(ruled),
                           call.collective) == 0)
      return false;
    const Algorithm* const usual = find_algorithm(
        call.collective, build_schedule(problem, Choice{}).algorithm, problem.library);
    return shares_nodes || usual == nullptr || usual->is(Algorithm::uses_defaults);
  }

  [[nodiscard]] std::vector<TrialSite> bystanders_of(const std::vector<Proposal>& rules) const {
    std::vector<TrialSite> bystanders;
    std::ranges::copy_if(sites_, std::back_inserter(bystanders), [&](const TrialSite& site) {
      const auto serves = [&](const Proposal& rule) {
        return rule.covers(site.call) && rule.call.ranks_per_node == site.call.ranks_per_node;
      };
      const auto disturbs = [&](const Proposal& rule) { return may_disturb(rule, site.call); };
      return std::ranges::none_of(rules, serves) && std::ranges::any_of(rules, disturbs);
    });
    return bystanders;
  }

  /// Times the bystanders under the table, the weightiest or else the quickest first, and returns
  /// those that it slows, each with the seconds that a program loses there.
  std::vector<TrialSite> harmed_by(const std::vector<Proposal>& rules) {
    std::vector<TrialSite> bystanders = bystanders_of(rules);
    std::ranges::stable_sort(bystanders, {}, [&](const TrialSite& site) {
      return std::pair(-site.network_s, site.call.bytes);
    });
    const double budget_s = bench_.seconds_left();
    const std::size_t wanted = result_.verified.size() + bystanders.size();
    std::vector<TrialCall> calls;
    double round_s = 0;
    std::erase_if(bystanders, [&](const TrialSite& site) {
      const double more_s = pricer_.sample_s(site.call);
      if (4 * fewest_pairs * (round_s + more_s) > budget_s) return true;
      round_s += more_s;
      calls.push_back(site.call);
      return false;
    });
    std::vector<TrialSite> harmed;
    if (!calls.empty()) {
      bench_.report_progress(
          fmt::format("checking that {} calls with no rule are no slower", calls.size()));
      const Turns turns(calls, table_of(rules, pricer_.selection), round_s, bench_, budget_s);
      for (std::size_t index = 0; index < calls.size(); ++index) {
        const auto gain = turns.of(index).gain(risk_of_90 / static_cast<double>(calls.size()));
        if (const auto outcome = turns.outcome(index, {})) result_.verified.push_back(*outcome);
        if (!gain || gain->high >= 1 || gain->ratio > 1 - tolerated_loss) continue;
        harmed.push_back(bystanders[index]);
        harmed.back().network_s *= 1 / gain->ratio - 1;
      }
    }
    if (result_.verified.size() < wanted) {
      result_.warnings.push_back(
          fmt::format("no time was left to check {} calls that have no rule, but that the library "
                      "may build from calls that have one; "
                      "raise --budget",
                      wanted - result_.verified.size()));
    }
    return harmed;
  }

  /// A collective's rules go together, unless they save a program more than they cost it.
  void drop_the_harmful(std::vector<Proposal>& rules) {
    const std::vector<TrialSite> harmed = harmed_by(rules);
    for (const Collective collective : all_collectives) {
      double saved_s = 0;
      std::set<const TrialSite*> victims;
      for (const Proposal& rule : rules) {
        if (rule.call.collective != collective) continue;
        for (const TrialSite& site : sites_)
          saved_s += rule.covers(site.call) ? site.network_s * (1 - 1 / rule.gain.ratio) : 0;
        for (const TrialSite& site : harmed) {
          if (may_disturb(rule, site.call)) victims.insert(&site);
        }
      }
      for (const TrialSite* const site : victims) saved_s -= site->network_s;
      if (victims.empty() || saved_s > 0) continue;
      const TrialCall& victim = (*victims.begin())->call;
      result_.warnings.push_back(fmt::format(
          "the rules for {} were dropped, because they slowed other calls, such as {} of {} on {} "
          "ranks",
          name_of(collective), name_of(victim.collective), format_bytes(victim.bytes),
          victim.ranks));
      std::erase_if(rules,
                    [&](const Proposal& rule) { return rule.call.collective == collective; });
    }
  }

  const std::vector<TrialSite>& sites_;
  const TrialPricer& pricer_;
  const Bench& bench_;
  Tuning& result_;
  double whole_risk_ = 0;
  double part_risk_ = 0;
};

}  // namespace

std::vector<Proposal> winners_among(std::vector<Proposal> proposals,
                                    const std::vector<TrialSite>& sites, const TrialPricer& pricer,
                                    const Bench& bench, Tuning& result) {
  return Checks(sites, pricer, bench, result).run(std::move(proposals));
}

}  // namespace collcast
