#include "collectives/advice/whatif.hpp"

#include <fmt/core.h>

#include "cli/options.hpp"
#include "cli/text_table.hpp"
#include "probes/logs/profile.hpp"

namespace collcast::cli {
namespace {

std::string describe_outcome(const WhatIf& result) {
  TextTable table(
      {"<collective", "size", "ranks", "share of run", "waiting", "network", "becomes", "<by"});
  for (const CallOutcome& call : result.calls) {
    table.add({name_of(call.entry.collective), format_bytes(call.entry.bytes),
               std::to_string(call.entry.ranks), format_percent(call.share),
               format_time(call.waiting_s * 1e6), format_time(call.network_s * 1e6),
               format_time(call.after_s * 1e6),
               call.choice.text() + (call.note.empty() ? "" : "; " + call.note)});
  }
  TextTable gains({"<speed-up of the whole run, " + format_time(result.total_s * 1e6), ""});
  const auto add = [&](const char* label, double speedup) {
    gains.add({label, fmt::format("{:.3f}×", speedup)});
  };
  add("from tuning the host algorithms", result.from_tuning);
  if (result.from_links != 1) add("from the faster links", result.from_links);
  if (result.from_offload) add("from offload, over tuned hosts", *result.from_offload);
  add("from all that was asked for", result.speedup);
  const std::string break_even =
      result.break_even_nodes
          ? fmt::format("Offload breaks even at {} nodes.\n", *result.break_even_nodes)
          : "Offload does not break even at any size tried.\n";
  return table.text() + "\n" + gains.text() + (result.from_offload ? break_even : "");
}

Reply run_whatif(const Field& options, Context& context) {
  const std::shared_ptr<const Machine> machine = read_machine_option(options, context);
  const Context::Input input = context.input(options["profile"]);
  Profile profile = read_profile(input.text, input.name);
  constexpr double least_scale = 1e-6;
  options.read_number("total_s", profile.total_s, least_scale);
  Scenario scenario{.job = read_request(options),
                    .tuned = is_set(options, "tune"),
                    .offload = machine->in_network.has_value()};
  options.read_number("bandwidth_scale", scenario.bandwidth_scale, least_scale);
  options.read_number("latency_scale", scenario.latency_scale, least_scale);
  options.read_count("nodes", scenario.nodes);
  options.read_count("ppn", scenario.ranks_per_node);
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

  const WhatIf result = what_if(*machine, profile, scenario);
  Reply reply{.text = [result] { return describe_outcome(result); }};
  reply.json = {{"speedup", result.speedup},
                {"speedup_over_tuned_host", result.speedup_over_tuned_host},
                {"speedup_from_tuning", result.from_tuning},
                {"speedup_from_links", result.from_links},
                {"speedup_from_offload", or_null(result.from_offload)},
                {"break_even_nodes", or_null(result.break_even_nodes)},
                {"total_us", result.total_s * 1e6}};
  reply.json["collectives"] = json_list(result.calls, [](const CallOutcome& call) {
    return Json{{"collective", name_of(call.entry.collective)},
                {"bytes", call.entry.bytes},
                {"ranks", call.entry.ranks},
                {"calls", or_null(call.entry.calls)},
                {"share", call.share},
                {"waiting_us", call.waiting_s * 1e6},
                {"network_us", call.network_s * 1e6},
                {"after_us", call.after_s * 1e6},
                {"algorithm", call.choice.algorithm},
                {"note", call.note.empty() ? Json() : Json(call.note)}};
  });
  reply.take_notes(result);
  if (machine->trust.is_assumed("in_network"))
    reply.assumed.push_back("in_network: " + machine->trust.parameters.at("in_network").source);
  return reply;
}

}  // namespace

Command whatif_command() {
  using enum Flag::Type;
  return {
      "whatif",
      "Say what tuning, offload or faster links would gain an application",
      {"collcast whatif hdr app.mpiP --in-network sharp-v2 --nodes 256 --ppn 32",
       "collcast whatif machine.json profile.csv --total-s 600 --tune --bandwidth-scale 2"},
      Flags{
          machine_argument(),
          {"profile", input, "An mpiP report, or CSV or JSON", Flag::Use::required_argument},
          {"total_s", number, "Run time of the profiled job"},
          {"nodes", integer, "A target size (default: as profiled)"},
          {"tune", toggle, "Use the best host algorithms"},
          {"bandwidth_scale", number, "Multiplies the bandwidth between nodes; 2 is twice as fast"},
          {"latency_scale", number, "Multiplies the latency between nodes; 0.5 is twice as fast"},
          model_flag()} +
          job_flags() + topology_flags(),
      run_whatif,
      true};
}

}  // namespace collcast::cli
