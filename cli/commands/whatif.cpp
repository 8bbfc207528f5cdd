#include "advice/applications/whatif.hpp"

#include <fmt/format.h>

#include "cli/options/against.hpp"
#include "cli/options/options.hpp"
#include "cli/output/text_table.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/import.hpp"

namespace collcast::cli {
namespace {

constexpr std::size_t most_calls_shown = 10;
constexpr double least_scale = 1e-6;

/// Those that the scenario changes most, then those that take most time.
std::vector<CallOutcome> calls_that_matter(std::vector<CallOutcome> calls) {
  std::ranges::stable_sort(calls, std::greater<>(), [](const CallOutcome& call) {
    return std::pair(std::abs(call.network_s - call.after_s), call.share);
  });
  calls.resize(std::min(calls.size(), most_calls_shown));
  return calls;
}

std::optional<double> share_of(const UnmodelledCall& call, const WhatIf& result) {
  return call.time_s ? std::optional(*call.time_s / result.total_s) : std::nullopt;
}

std::string describe_calls(const WhatIf& result) {
  TextTable table(
      {"<collective", "size", "ranks", "share of run", "waiting", "network", "becomes", "<by"});
  for (const CallOutcome& call : calls_that_matter(result.calls)) {
    table.add({name_of(call.entry.collective), format_bytes(call.entry.bytes),
               std::to_string(call.entry.ranks), format_percent(call.share),
               format_time(call.waiting_s * 1e6), format_time(call.network_s * 1e6),
               format_time(call.after_s * 1e6),
               call.choice.text() + (call.note.empty() ? "" : "; " + call.note)});
  }
  std::string text = table.text();
  if (result.calls.size() > most_calls_shown)
    text += fmt::format("These matter most of {} kinds of call; --json lists all.\n",
                        result.calls.size());
  std::vector<std::string> others;
  for (const UnmodelledCall& call : result.unmodelled) {
    // A share that would print as 0.0% is of no interest.
    if (share_of(call, result).value_or(1) >= 0.0005 && others.size() < most_calls_shown)
      others.push_back(printable(call.name) + " " + format_percent(share_of(call, result)));
  }
  return others.empty() ? text
                        : text + "Not priced, and so unchanged: " + join(others, ", ") + ".\n";
}

std::string describe_outcome(const WhatIf& result) {
  TextTable gains({"<speed-up of the whole run, " + format_time(result.total_s * 1e6), "", "<"});
  const auto add = [&](const char* label, double speedup, const std::string& remark = "") {
    gains.add({label, fmt::format("{:.3f}×", speedup), remark});
  };
  add("from tuning the host algorithms", result.from_tuning);
  if (result.from_links != 1) add("from the changed links", result.from_links);
  if (result.from_offload) add("from offload, over tuned hosts", *result.from_offload);
  add("from all that was asked for", result.speedup,
      fmt::format("(90%: {:.3f} to {:.3f})", result.speedup_low, result.speedup_high));
  std::string text = describe_calls(result) + "\n" + gains.text();
  if (result.from_offload) {
    text += result.break_even_nodes
                ? fmt::format("Offload breaks even at {} nodes.\n", *result.break_even_nodes)
                : "Offload does not break even at any size tried.\n";
  }
  if (const std::optional<RunRatio>& ratio = result.against) {
    text += fmt::format(
        "The run takes {} here and {} on the other: {:.3f}× as long (90%: {:.3f} to "
        "{:.3f}).\n",
        format_time(ratio->value * ratio->other_s * 1e6), format_time(ratio->other_s * 1e6),
        ratio->value, ratio->low, ratio->high);
  }
  return text;
}

Json outcome_to_json(const WhatIf& result) {
  const auto call_to_json = [](const CallOutcome& call) {
    return Json{{"collective", name_of(call.entry.collective)},
                {"bytes", call.entry.bytes},
                {"ranks", call.entry.ranks},
                {"calls", or_null(call.entry.calls)},
                {"share", call.share},
                {"waiting_us", call.waiting_s * 1e6},
                {"network_us", call.network_s * 1e6},
                {"after_us", call.after_s * 1e6},
                {"gain_low", call.gain_low},
                {"gain_high", call.gain_high},
                {"algorithm", call.choice.algorithm},
                {"evidence", call.evidence},
                {"note", call.note.empty() ? Json() : Json(call.note)}};
  };
  Json json = {{"speedup", result.speedup},
               {"speedup_low", result.speedup_low},
               {"speedup_high", result.speedup_high},
               {"speedup_over_tuned_host", result.speedup_over_tuned_host},
               {"speedup_from_tuning", result.from_tuning},
               {"speedup_from_links", result.from_links},
               {"speedup_from_offload", or_null(result.from_offload)},
               {"break_even_nodes", or_null(result.break_even_nodes)},
               {"total_us", result.total_s * 1e6}};
  if (const std::optional<RunRatio>& ratio = result.against) {
    json.update({{"ratio", ratio->value},
                 {"ratio_low", ratio->low},
                 {"ratio_high", ratio->high},
                 {"against_us", ratio->other_s * 1e6}});
  }
  json["collectives"] = json_list(result.calls, call_to_json);
  json["matter_most"] = json_list(calls_that_matter(result.calls), call_to_json);
  json["unmodelled"] = json_list(result.unmodelled, [&](const UnmodelledCall& call) {
    return Json{{"name", call.name},
                {"calls", or_null(call.calls)},
                {"time_us", call.time_s ? Json(*call.time_s * 1e6) : Json()},
                {"share", or_null(share_of(call, result))}};
  });
  return json;
}

Scenario read_scenario(const Field& options, const Machine& machine, const Profile& profile,
                       Context& context) {
  Scenario scenario{.job = read_request(options),
                    .tuned = is_set(options, "tune"),
                    .offload = machine.in_network.has_value(),
                    .assumed = read_premises(options)};
  options.read_number("bandwidth_scale", scenario.bandwidth_scale, least_scale);
  options.read_number("latency_scale", scenario.latency_scale, least_scale);
  options.read_count("nodes", scenario.nodes);
  options.read_count("ppn", scenario.ranks_per_node);
  if (const auto origin = options.find("profiled_on"))
    scenario.profiled_on = context.machine(*origin);
  constexpr double most_api_profile_work = 1 << 20;
  double work = 0;
  for (const ProfileEntry& entry : profile.entries)
    work += std::max(
        {1.0 * entry.ranks,
         1.0 * scenario.nodes.value_or(1) * scenario.ranks_per_node.value_or(entry.ranks_per_node),
         4096.0});
  if (context.is_api() && work > most_api_profile_work)
    options["profile"].fail(fmt::format(
        "entries × ranks is above the API's limit of {} for one request", most_api_profile_work));
  return scenario;
}

/// What the two sides of a comparison may differ in.
Flags scenario_flags() {
  using enum Flag::Type;
  return Flags{machine_argument(),
               {"nodes", integer, "A target size (default: as profiled)"},
               {"tune", toggle, "Use the host algorithms that are likely to beat the default"},
               assume_flag(),
               {"bandwidth_scale", number,
                "Multiplies the bandwidth between nodes; 2 is twice as fast"},
               {"latency_scale", number,
                "Multiplies the latency between nodes; 0.5 is twice as fast"},
               model_flag()} +
         job_flags() + topology_flags();
}

Flags profile_flags() {
  using enum Flag::Type;
  return {{"profile", input, "What `profile` wrote, an mpiP report, or CSV or JSON",
           Flag::Use::required_argument},
          {"profiled_on", machine, "Where the profile was taken, if not on this machine"},
          {"total_s", number, "Run time of the profiled job"}};
}

Reply run_whatif(const Field& options, Context& context) {
  const std::shared_ptr<const Machine> machine = read_machine_option(options, context);
  const Context::Input input = context.input(options["profile"]);
  Profile profile = read_profile(input.text, input.name);
  options.read_number("total_s", profile.total_s, least_scale);
  const Scenario scenario = read_scenario(options, *machine, profile, context);
  const WhatIf result = [&] {
    const std::optional<nlohmann::json> against = read_against(options, scenario_flags());
    if (!against) return what_if(*machine, profile, scenario);
    const Field other_options(*against, "against");
    const std::shared_ptr<const Machine> other = read_machine_option(other_options, context);
    return what_if_against(*machine, profile, scenario, *other,
                           read_scenario(other_options, *other, profile, context));
  }();
  Reply reply{.json = outcome_to_json(result),
              .text = [result] { return describe_outcome(result); }};
  reply.take_notes(result);
  if (machine->provenance.is_assumed("in_network"))
    reply.assumed.push_back("in_network: " + machine->provenance.at("in_network").source);
  return reply;
}

}  // namespace

Command whatif_command() {
  return {"whatif",
          "Say what tuning, offload or faster links would gain an application",
          {"collcast whatif machine.json profile.csv --tune --bandwidth-scale 2",
           "collcast whatif hdr app.mpiP --in-network sharp-v2 --nodes 256 --ppn 32"},
          scenario_flags() + profile_flags() + Flags{against_flag()},
          run_whatif,
          true};
}

}  // namespace collcast::cli
