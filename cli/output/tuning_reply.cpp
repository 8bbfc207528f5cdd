#include "cli/output/tuning_reply.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advice/tuning/program_trial.hpp"
#include "cli/output/text_table.hpp"

namespace collcast::cli {
namespace {

std::string gain_in_words(const MeasuredGain& gain) {
  return fmt::format("{:.2f}× ({:.2f} to {:.2f})", gain.ratio, gain.low, gain.high);
}

std::string describe_sizes(Bytes first, std::optional<Bytes> last) {
  if (first == 0 && !last) return "any";
  return format_bytes(first) + (!last           ? " and more"
                                : last == first ? ""
                                                : " to " + format_bytes(*last));
}

std::string describe_rules(const SelectionTable& rules) {
  TextTable table({"<collective", "ranks", "<sizes", "<choice", "gain (90%)", "<evidence"});
  for (const Block& block : rules.blocks) {
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Rule& rule = block.rules[index];
      if (rule.choice.is_default()) continue;
      const std::optional<Bytes> last = block.last_bytes(index);
      table.add({name_of(block.collective),
                 block.from_ranks == block.to_ranks
                     ? std::to_string(block.from_ranks)
                     : fmt::format("{}-{}", block.from_ranks, block.to_ranks),
                 describe_sizes(rule.from_bytes, last), rule.choice.text(),
                 gain_in_words({rule.gain, rule.gain_low, rule.gain_high}), rule.evidence});
    }
  }
  return table.text();
}

Json trial_to_json(const ProgramTrial& trial) {
  const auto part = [&](double MeasuredGain::*member) {
    return trial.speedup ? Json(*trial.speedup.*member) : Json();
  };
  return {{"default_s", trial.default_s},
          {"tuned_s", trial.tuned_s},
          {"speedup", part(&MeasuredGain::ratio)},
          {"speedup_low", part(&MeasuredGain::low)},
          {"speedup_high", part(&MeasuredGain::high)},
          {"runs", trial.runs}};
}

std::string describe_trial(const ProgramTrial& trial, const std::string& program,
                           const char* what) {
  return fmt::format("{} took {} without the {} and {} under {}, over {} runs in turns: {}.\n",
                     program, format_time(trial.default_s * 1e6), what,
                     format_time(trial.tuned_s * 1e6),
                     std::string_view(what) == "plan" ? "it" : "them", trial.runs,
                     gain_in_words(trial.speedup.value()));
}

std::string describe_rules(const std::vector<PlanRule>& rules) {
  TextTable table({"<call", "ranks", "<sizes", "<algorithm", "gain", "<evidence"});
  for (const PlanRule& rule : rules) {
    table.add({rule.call.name(), std::to_string(rule.ranks.first),
               describe_sizes(rule.bytes.first, rule.bytes.last < max_bytes
                                                    ? std::optional(rule.bytes.last)
                                                    : std::nullopt),
               rule.choices[0].text(), fmt::format("{:.2f}×", rule.gain.value_or(1)),
               rule.evidence});
  }
  return rules.empty() ? "" : table.text();
}

const char* verdict_of(bool is_inconclusive, bool keeps_default) {
  return is_inconclusive ? "inconclusive" : keeps_default ? "keep the default" : "use the table";
}

}  // namespace

std::string describe_plan_search(const PlanSearch& search, const std::string& program) {
  const bool is_inconclusive = !search.unproved.empty();
  std::string text = describe_rules(is_inconclusive ? search.unproved : search.plan.rules);
  if (search.proof && search.proof->runs > 0 && search.proof->speedup)
    text += describe_trial(*search.proof, program, "plan");
  if (is_inconclusive)
    return text + "The result is inconclusive: " + search.proof.value().to_decide +
           ".\nUntil it is decided, the plan changes nothing.\n";
  if (search.plan.rules.empty())
    return text + "No gain was shown, so keep the default. The plan changes nothing.\n";
  if (search.proof) return text;
  return text + fmt::format(
                    "The gain of the whole run is not proved. That takes {} more runs, which "
                    "--runs or --budget did not allow.\n",
                    runs_of_a_proof);
}

Json plan_search_to_json(const PlanSearch& search) {
  const bool is_proved = search.proof && !search.plan.rules.empty();
  const auto if_proved = [&](double MeasuredGain::*part) {
    return is_proved ? Json(search.proof.value().speedup.value().*part) : Json();
  };
  return {{"verdict", verdict_of(!search.unproved.empty(), search.plan.rules.empty())},
          {"proved", is_proved},
          {"to_decide", search.unproved.empty() ? Json() : Json(search.proof.value().to_decide)},
          {"candidates", search.candidates},
          {"timed", search.timed},
          {"trial_runs", search.trial_runs},
          {"measured_gain", if_proved(&MeasuredGain::ratio)},
          {"measured_gain_low", if_proved(&MeasuredGain::low)},
          {"measured_gain_high", if_proved(&MeasuredGain::high)},
          {"verified", Json::array()},
          {"application",
           trial_to_json(search.proof.value_or(ProgramTrial{.default_s = NAN, .tuned_s = NAN}))}};
}

std::string describe_tuning(const Tuning& tuning, const std::string& program) {
  const auto checked = std::ranges::count_if(
      tuning.verified, [](const VerifiedCall& each) { return !each.call.choice.is_default(); });
  std::string text = fmt::format(
      "Timed {} of {} candidates, and checked rules at {} sizes in fresh launches; {} were left to "
      "the default.\n",
      tuning.timed, tuning.candidates, checked,
      std::ranges::count(tuning.verified, true, &VerifiedCall::is_reverted));
  if (!tuning.keeps_default()) text += describe_rules(tuning.table);
  if (tuning.is_inconclusive()) text += describe_rules(tuning.unproved);
  if (tuning.program && tuning.program->runs > 0 && tuning.program->speedup) {
    text += describe_trial(*tuning.program, program, "rules");
  } else if (!tuning.keeps_default()) {
    text += fmt::format("Measured gain: {}, as a geometric mean over the sizes checked.\n",
                        gain_in_words({tuning.measured_gain.value_or(1), tuning.measured_gain_low,
                                       tuning.measured_gain_high}));
  }
  if (tuning.is_inconclusive()) {
    return text + "The result is inconclusive: " + tuning.to_decide +
           ".\nUntil it is decided, the table changes nothing.\n";
  }
  if (tuning.keeps_default())
    text += "No gain was shown, so keep the default. The table changes nothing.\n";
  return text;
}

Json tuning_to_json(const Tuning& tuning) {
  const auto if_measured = [&](double value) {
    return tuning.measured_gain ? Json(value) : Json();
  };
  Json json = {{"verdict", verdict_of(tuning.is_inconclusive(), tuning.keeps_default())},
               {"to_decide", tuning.is_inconclusive() ? Json(tuning.to_decide) : Json()},
               {"candidates", tuning.candidates},
               {"timed", tuning.timed},
               {"measured_gain", or_null(tuning.measured_gain)},
               {"measured_gain_low", if_measured(tuning.measured_gain_low)},
               {"measured_gain_high", if_measured(tuning.measured_gain_high)}};
  json["verified"] = json_list(tuning.verified, [](const VerifiedCall& each) {
    return Json{{"collective", name_of(each.call.collective)},
                {"ranks", each.call.ranks},
                {"bytes", each.call.bytes},
                {"algorithm", each.call.choice.algorithm},
                {"untouched_us", each.untouched_us},
                {"tuned_us", each.tuned_us},
                {"gain", each.gain.ratio},
                {"gain_low", each.gain.low},
                {"gain_high", each.gain.high},
                {"launches", each.launches},
                {"reverted", each.is_reverted}};
  });
  if (const std::optional<ProgramTrial>& trial = tuning.program) {
    json["application"] = trial_to_json(*trial);
  }
  return json;
}

}  // namespace collcast::cli
