#include "cli/output/tuning_reply.hpp"

#include <fmt/format.h>

#include "cli/output/text_table.hpp"

namespace collcast::cli {
namespace {

std::string gain_in_words(const MeasuredGain& gain) {
  return fmt::format("{:.2f}× ({:.2f} to {:.2f})", gain.ratio, gain.low, gain.high);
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
                 format_bytes(rule.from_bytes) + (!last ? " and more"
                                                  : last == rule.from_bytes
                                                      ? ""
                                                      : " to " + format_bytes(*last)),
                 rule.choice.text(), gain_in_words({rule.gain, rule.gain_low, rule.gain_high}),
                 rule.evidence});
    }
  }
  return table.text();
}

}  // namespace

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
    text += fmt::format(
        "{} took {} without the rules and {} with them, over {} runs in turns: {}.\n", program,
        format_time(tuning.program->default_s * 1e6), format_time(tuning.program->tuned_s * 1e6),
        tuning.program->runs, gain_in_words(*tuning.program->speedup));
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
  Json json = {{"verdict", tuning.is_inconclusive() ? "inconclusive"
                           : tuning.keeps_default() ? "keep the default"
                                                    : "use the table"},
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
    const auto part = [&](double MeasuredGain::*member) {
      return trial->speedup ? Json(*trial->speedup.*member) : Json();
    };
    json["application"] = {{"default_s", trial->default_s},
                           {"tuned_s", trial->tuned_s},
                           {"speedup", part(&MeasuredGain::ratio)},
                           {"speedup_low", part(&MeasuredGain::low)},
                           {"speedup_high", part(&MeasuredGain::high)},
                           {"runs", trial->runs}};
  }
  return json;
}

}  // namespace collcast::cli
