#include <fmt/format.h>

#include <cmath>

#include "advice/diagnosis/checks.hpp"
#include "advice/diagnosis/forecasts.hpp"
#include "advice/diagnosis/inquiry.hpp"
#include "collectives/tables/rules_file.hpp"
#include "fit/timings/observation.hpp"

namespace collcast::diagnosis {
namespace {

/// The call that forcing `algorithm` is meant for; nothing if the library cannot be told so.
std::optional<Problem> forced_call(const Inquiry& at, const std::string& algorithm,
                                   const Measurement& like) {
  std::optional<Problem> problem = problem_of(like);
  if (!problem || algorithm == default_algorithm ||
      find_algorithm(problem->collective, algorithm, at.library) == nullptr)
    return std::nullopt;
  problem->library = at.library;
  return problem;
}

/// What forcing it would take for granted that the user has not; nothing if no word would do.
std::optional<Premises> unmet_premises(const Inquiry& at, Problem problem,
                                       const std::string& algorithm) {
  const Choice choice = resolve_choice(problem, algorithm);
  // A variable binds communicators of every size.
  problem.layout.ranks = max_ranks;
  const std::optional<Premises> needed = at.implementation.premises_of(problem, choice);
  return needed ? std::optional(*needed - at.scene.options.assumed) : std::nullopt;
}

/// The algorithm to force, with the variables that do so.
struct Replacement {
  std::string algorithm;
  Environment environment;
  std::string aside;  ///< Of a faster one that was passed over.
};

/// All that may be running at the slow sizes, by the catalogue's names.
std::set<std::string> running_algorithms(const Inquiry& at) {
  std::set<std::string> names = {at.recognised};
  for (const Sample& sample : at.stretch.samples) {
    const Measurement& row = sample.row();
    names.insert(row.algorithm);
    if (const auto runs = at.runs_at(sample)) names.insert(*runs);
  }
  return names;
}

/// The one that is shown or forecast to be fastest, among those that do not run already and that
/// break no program.
Replacement replacement_for(const Inquiry& at) {
  std::vector<std::pair<std::string, const Measurement*>> ranked;
  if (at.objection.faster != nullptr)
    ranked.emplace_back(at.objection.faster->algorithm, at.objection.faster);
  // The log shows that what the library runs at the sound sizes is quick.
  for (const Sample* const beside : {at.stretch.after(), at.stretch.before()}) {
    if (beside == nullptr || !at.knows_picks() || at.stretch.series->is_forced) continue;
    if (const auto runs = at.runs_at(*beside)) ranked.emplace_back(*runs, &at.row);
  }
  const std::set<std::string> running = running_algorithms(at);
  double worthwhile_us = HUGE_VAL;
  for (const Forecast& each : at.forecasts_at(at.worst)) {
    // What is forecast to be slower than the running one helps only if the fault is far larger.
    if (running.contains(each.algorithm))
      worthwhile_us = std::min(worthwhile_us, each.time_us * at.fault.factor / notable_factor);
    if (each.time_us < worthwhile_us) ranked.emplace_back(each.algorithm, &at.row);
  }
  Replacement result;
  for (const auto& [algorithm, like] : ranked) {
    if (running.contains(algorithm)) continue;
    const std::optional<Problem> problem = forced_call(at, algorithm, *like);
    const std::optional<Premises> unmet =
        problem ? unmet_premises(at, *problem, algorithm) : Premises{};
    if (unmet && unmet->empty()) {
      if (!problem && like == &at.row) continue;
      result.algorithm = algorithm;
      if (problem)
        result.environment = at.acting(
            at.implementation.forcing_environment(*problem, resolve_choice(*problem, algorithm)));
      break;
    }
    if (unmet && result.aside.empty()) {
      result.aside =
          fmt::format("; --assume {} would admit a faster algorithm, for programs in which {}",
                      premise_words(*unmet), describe_premises(*unmet));
    }
  }
  return result;
}

bool name_with_better_algorithm(Inquiry& at, Cause kind, const std::string& cause,
                                const std::string& first_step = "") {
  const auto [better, environment, aside] = replacement_for(at);
  if (environment.empty()) {
    const std::string remedy =
        !first_step.empty() ? first_step
        : !at.row.ranks     ? "give --ranks and --ppn, and the algorithm to force will be named"
        : at.objection.faster != nullptr && !better.empty()
            ? "use " + better
            : "time each algorithm, as `collcast tune` does";
    return at.name(kind, cause, remedy + aside);
  }
  return at.name(
      kind, cause,
      fmt::format("{}force {} in {}, for all sizes (`collcast select` writes a table by size{})",
                  first_step.empty() ? "" : first_step + "; or ", better, at.library.title(),
                  aside),
      environment);
}

bool name_poor_default(Inquiry& at) {
  return name_with_better_algorithm(at, Cause::poor_default,
                                    "the library's default algorithm is a poor choice here");
}

bool stands_alone(const Inquiry& at, const Block& block, std::size_t index) {
  const Sample* const before = at.stretch.before();
  const Sample* const after = at.stretch.after();
  return before != nullptr && after != nullptr && block.rules[index].from_bytes > before->bytes &&
         block.last_bytes(index).value_or(max_bytes) < after->bytes;
}

/// The library's default changes its algorithm where the stretch begins or ends.
bool is_at_switch_point(Inquiry& at) {
  const std::optional<std::string> picked = at.runs_at(at.worst);
  if (!picked || !at.knows_picks()) return false;
  for (const Sample* const beside : {at.stretch.after(), at.stretch.before()}) {
    if (beside == nullptr) continue;
    const std::string other = at.runs_at(*beside).value_or(*picked);
    if (other == *picked) continue;
    at.add_evidence(fmt::format("{} picks {} here, and {} at {}", at.library.title(), *picked,
                                other, format_bytes(beside->bytes)));
    return true;
  }
  return false;
}

}  // namespace

bool is_rule(Inquiry& at) {
  if (!at.row.collective() || at.stretch.series->is_forced ||
      at.objection.ground == Ground::physics || at.objection.ground == Ground::rank_times)
    return false;
  if (at.scene.options.rules == nullptr) {
    const std::string file = setting_about(at.row, {"file"});
    const bool is_new =
        at.worst.earlier == nullptr || setting_about(*at.worst.earlier, {"file"}) != file;
    if (file.empty() || !is_new || at.company.has_slow_messages) return false;
    at.add_evidence("the job set " + file);
    return at.name(Cause::rule, "a rule in the loaded file",
                   "give that file to --rules, which names the rule; or run without it");
  }
  for (const Block& block : at.scene.options.rules->blocks) {
    if (at.row.collective() != block.collective ||
        (at.row.ranks && (*at.row.ranks < block.from_ranks || *at.row.ranks > block.to_ranks)))
      continue;
    const auto after = std::ranges::upper_bound(block.rules, at.row.bytes, {}, &Rule::from_bytes);
    if (after == block.rules.begin()) continue;
    const auto index = static_cast<std::size_t>(after - block.rules.begin()) - 1;
    const Rule& rule = block.rules[index];
    // A rule that hands the call back can only stand out between rules that do not.
    if (at.company.is_shared() || (rule.choice.is_default() && !stands_alone(at, block, index)))
      return false;
    for (const Forecast& each : at.scene.options.machine == nullptr ? std::vector<Forecast>()
                                                                    : at.forecasts_at(at.worst)) {
      // The rule's algorithm should not be this slow either.
      if (each.algorithm == rule.choice.algorithm && rule.choice.segment_bytes == 0 &&
          at.worst.exceeds(each.high_us, notable_factor))
        return false;
    }
    at.add_evidence(fmt::format("the rule for {} selects {}", describe_range(block, index),
                                rule.choice.text()));
    const std::string place =
        rule.line == 0 ? "that rule" : fmt::format("the rule on line {}", rule.line);
    return at.name(Cause::rule, "a rule in the loaded file",
                   "change or remove " + place + "; `collcast audit` checks the rest");
  }
  return false;
}

bool is_fallback(Inquiry& at) {
  const Measurement& row = at.stretch.samples[at.stretch.samples.size() / 2].row();
  const std::optional<std::string> other = fallback_of(row);
  if (!at.stretch.series->is_forced || !other) return false;
  const Elements count = row.bytes / width_of(row.datatype.value_or(default_datatype(row.bytes)));
  const std::string why = count < at.row.ranks
                              ? "with fewer elements than ranks"
                              : fmt::format("on {} ranks", at.row.ranks.value_or(0));
  return name_with_better_algorithm(
      at, Cause::fallback,
      fmt::format("the forced algorithm fell back: {}, {} falls back to {}", why, at.row.algorithm,
                  *other),
      "stop forcing it");
}

bool is_missing_offload(Inquiry& at) {
  if (!at.row.collective() || at.company.has_slow_messages) return false;
  const std::string setting = setting_about(at.row, {"sharp", "collnet"});
  const std::string earlier =
      at.worst.earlier == nullptr ? "" : setting_about(*at.worst.earlier, {"sharp", "collnet"});
  const auto is_on = [](const std::string& each) { return !each.empty() && !each.ends_with("=0"); };
  const Algorithm* const entry =
      find_algorithm(at.row.collective().value_or(Collective{}), at.row.algorithm, at.library);
  const bool was_asked = at.scene.options.expects_offload || is_on(setting) || is_on(earlier) ||
                         (entry != nullptr && entry->is(Algorithm::in_network));
  if (!was_asked) return false;
  if (const Machine* const machine = at.scene.options.machine;
      machine != nullptr && at.worst.earlier == nullptr && at.worst.reference_us) {
    const Outlook host = outlook_of(*machine, at.row, default_algorithm);
    if (at.worst.exceeds(host.time_us, host.factor)) return false;
    at.add_evidence("without offload the forecast is " + in_us(host.time_us));
  } else if (at.objection.ground == Ground::physics) {
    return false;
  }
  if (is_on(setting) || is_on(earlier))
    at.add_evidence("offload was asked for with " + (is_on(setting) ? setting : earlier));
  return at.name(
      Cause::no_offload, "offload did not run: the hosts did the reduction",
      "check that the switches' manager runs and has a tree free for the job, and that "
      "the size and datatype are within its limits; SHARP_COLL_LOG_LEVEL=3 says why not");
}

bool is_forced(Inquiry& at) {
  const Series& series = *at.stretch.series;
  if (!series.is_forced || at.company.is_shared()) return false;
  const bool loses =
      at.objection.ground == Ground::other_algorithm ||
      at.objection.ground == Ground::other_collectives ||
      (at.worst.earlier != nullptr && at.worst.earlier->algorithm != at.row.algorithm) ||
      (at.worst.reference_us && !at.worst.exceeds(*at.worst.reference_us, notable_factor) &&
       at.objection.expected_us < *at.worst.reference_us);
  return loses &&
         name_with_better_algorithm(
             at, Cause::forced_algorithm,
             fmt::format("the forced algorithm, {}, is a poor choice here", at.row.algorithm),
             "stop forcing it");
}

bool is_poor_pick(Inquiry& at) {
  const Sample* const before = at.stretch.before();
  const Sample* const after = at.stretch.after();
  if (at.stretch.series->is_forced || at.worst.earlier != nullptr || before == nullptr ||
      after == nullptr || at.stretch.samples.size() < 2 || at.company.is_shared() ||
      !at.knows_picks())
    return false;
  const std::set<std::string> running = running_algorithms(at);
  return !running.contains(at.runs_at(*before).value_or("")) &&
         !running.contains(at.runs_at(*after).value_or("")) && is_at_switch_point(at) &&
         name_poor_default(at);
}

bool is_beaten_default(Inquiry& at) {
  const bool is_beaten =
      at.objection.ground == Ground::other_algorithm ||
      at.objection.ground == Ground::other_collectives ||
      (at.objection.ground == Ground::other_ranks && at.fault.first_bytes <= short_message_bytes &&
       at.worst.time_us < 1000 * fewest_steps(at.row));
  return is_beaten && !at.stretch.series->is_forced && name_poor_default(at);
}

bool is_other_algorithm(Inquiry& at) {
  if (at.scene.options.machine == nullptr || at.objection.ground != Ground::reference ||
      at.company.is_shared())
    return false;
  std::map<std::string, double> misfits;
  for (const Sample* const sample :
       {&at.stretch.samples[at.stretch.samples.size() / 2], &at.stretch.samples.back()}) {
    for (const Forecast& each : at.forecasts_at(*sample)) {
      double& misfit = misfits[each.algorithm];
      misfit = std::max(misfit, std::abs(std::log(each.time_us / sample->time_us)));
    }
  }
  const auto best =
      std::ranges::min_element(misfits, {}, [](const auto& each) { return each.second; });
  // Any looser, and one of a library's many algorithms would fit by chance.
  const double close_fit = std::log(1.2);
  if (best == misfits.end() || best->second > close_fit || best->first == at.row.algorithm)
    return false;
  at.add_evidence("the times are those forecast for " + best->first);
  at.recognised = best->first;
  return name_unseen_choice(at);
}

bool is_window(Inquiry& at) {
  if (!at.row.collective() || (at.stretch.before() == nullptr && at.stretch.after() == nullptr))
    return false;
  const Series& series = *at.stretch.series;
  if (series.is_forced)
    return at.stretch.samples.size() > 1 && could_be_threshold(at) &&
           !at.company.has_sound_messages && name_threshold(at);
  const bool has_company = at.company.has_sound_messages || !at.company.sound_collectives.empty();
  if (at.objection.ground == Ground::reference)
    return !at.company.is_shared() && name_unseen_choice(at);
  if (is_at_switch_point(at)) return name_poor_default(at);
  if (at.stretch.after() == nullptr) {
    return at.name(Cause::unknown,
                   "this log cannot tell: a change of algorithm, or buffers that outgrow a cache",
                   "force each algorithm at these sizes, as `collcast tune` does: if all jump, "
                   "memory is the limit");
  }
  // One row could be a passing disturbance.
  if (at.stretch.samples.size() == 1 && !has_company) {
    return at.name(
        Cause::unknown,
        "this log cannot tell: a passing disturbance, or a change of algorithm or protocol",
        "repeat the run; if the row stays slow, " + at.telling_run());
  }
  return name_with_better_algorithm(
      at, Cause::poor_default,
      has_company ? "the library's default algorithm is a poor choice here"
                  : "the library's default algorithm is a poor choice here; but if osu_latency is "
                    "slow at these sizes too, the cause is a protocol threshold");
}

bool name_unseen_choice(Inquiry& at) {
  if (at.worst.earlier != nullptr && at.worst.earlier->library != at.row.library &&
      !at.row.library.empty() && !at.worst.earlier->library.empty()) {
    at.add_evidence("the other run used " + at.worst.earlier->library);
    return name_poor_default(at);
  }
  // A preset does not show that the default ever did better here.
  if (at.worst.earlier == nullptr && !at.scene.options.machine->evidence.measured) {
    return name_with_better_algorithm(at, Cause::poor_default,
                                      "the library's default algorithm, or one that a setting or "
                                      "rule forces, is a poor choice here");
  }
  // Only sound tables beside it, or times like another algorithm's, show that the algorithm
  // changed.
  if (at.recognised.empty() && !at.company.has_sound_messages &&
      at.company.sound_collectives.empty())
    return at.name(Cause::unknown,
                   "this log cannot tell: another algorithm, or a change in the transport",
                   at.telling_run());
  if (at.stretch.after() == nullptr) {
    return name_with_better_algorithm(
        at, Cause::forced_algorithm,
        "a poor algorithm is forced, by a setting or a rule that the log does not show",
        "look for it in the environment and the site's files");
  }
  return name_with_better_algorithm(
      at, Cause::rule,
      "a rule in a loaded file, or a changed default, picks a poor algorithm for these sizes",
      "give any rules file to --rules");
}

}  // namespace collcast::diagnosis
