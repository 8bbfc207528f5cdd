#include "cli/output/whatif_reply.hpp"

#include <fmt/format.h>

#include "cli/output/text_table.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

constexpr std::size_t most_calls_shown = 10;
constexpr std::size_t most_late_shown = 3;

std::string describe_run(double time_us, double low_us, double high_us) {
  return fmt::format("After the change the run takes {} (90%: {} to {}).\n", format_time(time_us),
                     format_time(low_us), format_time(high_us));
}

void add_against(Json& json, const std::optional<RunRatio>& ratio) {
  if (!ratio) return;
  json.update({{"ratio", ratio->value},
               {"ratio_low", ratio->low},
               {"ratio_high", ratio->high},
               {"against_us", ratio->other_s * 1e6}});
}

std::string describe_priced(const WhatIf& result) {
  constexpr double nearly_all = 0.9995;
  if (result.priced_share >= nearly_all) return "All of the run is priced.\n";
  return fmt::format(
      "{} of the run is priced, computing included. The rest widens the intervals; a trace "
      "(`profile --trace`) can price it.\n",
      format_percent(result.priced_share));
}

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
  std::string text = result.calls.empty() ? "" : table.text();
  if (result.calls.size() > most_calls_shown)
    text += fmt::format("These matter most of {} kinds of call; --json lists all.\n",
                        result.calls.size());
  std::vector<std::string> others;
  for (const UnmodelledCall& call : result.unmodelled) {
    // A share that would print as 0.0% is of no interest.
    if (share_of(call, result).value_or(1) >= 0.0005 && others.size() < most_calls_shown)
      others.push_back(printable(call.name) + " " + format_percent(share_of(call, result)));
  }
  return others.empty() ? text : text + "Not priced: " + join(others, ", ") + ".\n";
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
  std::string text =
      describe_priced(result) + describe_calls(result) + "\n" + gains.text() +
      describe_run(result.run_s * 1e6, result.run_low_s * 1e6, result.run_high_s * 1e6);
  if (result.from_offload) {
    text += result.break_even_nodes
                ? fmt::format("Offload breaks even at {} nodes.\n", *result.break_even_nodes)
                : "Offload does not break even at any size tried.\n";
  }
  return text + describe_against(result.against);
}

Json outcome_to_json(const WhatIf& result) {
  const auto call_to_json = [&](const CallOutcome& call) {
    Json json = {{"collective", name_of(call.entry.collective)},
                 {"bytes", call.entry.bytes},
                 {"ranks", call.entry.ranks},
                 {"ranks_per_node", call.entry.ranks_per_node},
                 {"groups", call.entry.groups.value_or(1)},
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
    if (result.steps > 0)
      json.update({{"time_us", (call.waiting_s + call.network_s) * 1e6},
                   {"exposed_us", call.exposed_s * 1e6},
                   {"exposed_after_us", call.exposed_after_s * 1e6}});
    return json;
  };
  Json json = {{"priced_share", result.priced_share},
               {"speedup", result.speedup},
               {"speedup_low", result.speedup_low},
               {"speedup_high", result.speedup_high},
               {"speedup_over_tuned_host", result.speedup_over_tuned_host},
               {"speedup_from_tuning", result.from_tuning},
               {"speedup_from_links", result.from_links},
               {"speedup_from_offload", or_null(result.from_offload)},
               {"break_even_nodes", or_null(result.break_even_nodes)},
               {"total_us", result.total_s * 1e6},
               {"run_us", result.run_s * 1e6},
               {"run_low_us", result.run_low_s * 1e6},
               {"run_high_us", result.run_high_s * 1e6}};
  add_against(json, result.against);
  if (result.steps > 0) {
    // A step is replayed whole, so its gain is not split by cause.
    for (const char* key : {"speedup_over_tuned_host", "speedup_from_tuning", "speedup_from_links",
                            "speedup_from_offload", "break_even_nodes"})
      json.erase(key);
    json["steps"] = result.steps;
    json["upgrades"] = json_list(result.upgrades, [](const Upgrade& each) {
      return Json{{"change", each.what},
                  {"speedup", each.gain.value},
                  {"speedup_low", each.gain.low},
                  {"speedup_high", each.gain.high}};
    });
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

constexpr std::array part_names = {"computing", "unpriced", "latency",
                                   "bandwidth", "library",  "waiting"};

/// The longest first.
std::vector<std::pair<double, std::string>> calls_on(const CriticalPath& path) {
  std::vector<std::pair<double, std::string>> calls;
  for (std::size_t index = 0; index < path.call_us.size(); ++index) {
    const auto call = static_cast<TracedCall>(index);
    if (path.call_us.at(index) > 0)
      calls.emplace_back(path.call_us.at(index),
                         call == TracedCall::send ? "point-to-point" : name_of_call(call));
  }
  std::ranges::sort(calls, std::greater<>());
  return calls;
}

struct Tolerance {
  double slowdown;
  std::optional<double> more_latency_us;
  std::optional<double> less_bandwidth;  ///< A share of what it is.
};

/// None for a job on one node.
std::vector<Tolerance> tolerances_of(const Replay& result) {
  std::vector<Tolerance> tolerances;
  for (std::size_t index = 0; result.latency_us > 0 && index < tolerated_slowdowns.size();
       ++index) {
    Tolerance& each = tolerances.emplace_back(Tolerance{tolerated_slowdowns.at(index)});
    if (const auto factor = result.latency_factors.at(index))
      each.more_latency_us = (*factor - 1) * result.latency_us;
    if (const auto factor = result.byte_time_factors.at(index))
      each.less_bandwidth = 1 - 1 / *factor;
  }
  return tolerances;
}

std::string describe_path(const CriticalPath& path) {
  const auto share = [&](double time_us) {
    return format_percent(time_us / std::max(path.end_us, 1e-9));
  };
  constexpr double least_shown = 0.0005;
  TextTable table({"<on the critical path", "time", "share"});
  for (std::size_t part = 0; part < CriticalPath::parts; ++part) {
    const double time_us = path.part_us.at(part);
    if (time_us >= least_shown * path.end_us)
      table.add({part_names.at(part), format_time(time_us), share(time_us)});
  }
  std::vector<std::string> calls;
  for (const auto& [time_us, name] : calls_on(path)) {
    if (time_us >= least_shown * path.end_us) calls.push_back(name + " " + share(time_us));
  }
  return table.text() + (calls.empty() ? "" : "Its calls: " + join(calls, ", ") + ".\n");
}

std::string describe_replay(const Replay& result) {
  std::string text = fmt::format(
      "{} of the run is priced. It took {} when it was traced, and {} in replay{}.\n",
      format_percent(result.priced_share), format_time(result.measured_us),
      format_time(result.replayed_us),
      result.is_from_this_machine ? fmt::format(" ({:+.1f}%); the times below allow for that",
                                                100 * (result.replayed_us / result.measured_us - 1))
                                  : " on this machine");
  text += describe_run(result.run_us, result.run_low_us, result.run_high_us);
  text += fmt::format("That is a speed-up of {:.3f}× (90%: {:.3f} to {:.3f}).\n",
                      result.total_us / result.run_us, result.speedup_low, result.speedup_high);
  text += describe_against(result.against) + "\n" + describe_path(result.path);
  TextTable table(
      {"slower by",
       result.are_tolerances_replayed ? "with latency higher by" : "with latency higher by at most",
       "or bandwidth lower by"});
  for (const auto& [slowdown, latency_us, bandwidth] : tolerances_of(result))
    table.add({fmt::format("{:.0f}%", 100 * slowdown), latency_us ? format_time(*latency_us) : "-",
               format_percent(bandwidth)});
  if (result.latency_us > 0) text += "\n" + table.text();
  for (std::size_t index = 0; index < std::min(most_late_shown, result.late_ranks.size());
       ++index) {
    const LateRank& late = result.late_ranks[index];
    text += fmt::format("{}Rank {} on {} keeps each other rank waiting for {}.\n",
                        index == 0 ? "\n" : "", late.rank, printable(late.host),
                        format_time(late.delay_us));
  }
  return text;
}

Json replay_to_json(const Replay& result) {
  Json path = Json::object();
  for (std::size_t part = 0; part < CriticalPath::parts; ++part)
    path[std::string(part_names.at(part)) + "_us"] = result.path.part_us.at(part);
  path["calls"] = json_list(calls_on(result.path), [](const auto& call) {
    return Json{{"name", call.second}, {"time_us", call.first}};
  });
  Json json = {{"priced_share", result.priced_share},
               {"speedup", result.total_us / result.run_us},
               {"speedup_low", result.speedup_low},
               {"speedup_high", result.speedup_high},
               {"total_us", result.total_us},
               {"run_us", result.run_us},
               {"run_low_us", result.run_low_us},
               {"run_high_us", result.run_high_us},
               {"measured_us", result.measured_us},
               {"replayed_us", result.replayed_us},
               {"events", result.events},
               {"critical_path", path}};
  add_against(json, result.against);
  json["tolerances"] = json_list(tolerances_of(result), [&](const Tolerance& each) {
    return Json{{"slowdown", each.slowdown},
                {"more_latency_us", or_null(each.more_latency_us)},
                {"less_bandwidth", or_null(each.less_bandwidth)},
                {"upper_limit", !result.are_tolerances_replayed}};
  });
  json["late_ranks"] = json_list(result.late_ranks, [](const LateRank& late) {
    return Json{{"rank", late.rank}, {"host", late.host}, {"delay_us", late.delay_us}};
  });
  // What `--format csv` prints.
  json["collectives"] = path["calls"];
  return json;
}

}  // namespace

std::string describe_against(const std::optional<RunRatio>& ratio) {
  if (!ratio) return "";
  return fmt::format(
      "The run takes {} here and {} on the other: {:.3f}× as long (90%: {:.3f} to {:.3f}).\n",
      format_time(ratio->value * ratio->other_s * 1e6), format_time(ratio->other_s * 1e6),
      ratio->value, ratio->low, ratio->high);
}

Reply profile_reply(const WhatIf& result) {
  Reply reply{.json = outcome_to_json(result),
              .text = [result] { return describe_outcome(result); }};
  reply.take_notes(result);
  return reply;
}

Reply scaling_reply(const std::vector<Rank>& nodes, const std::vector<WhatIf>& results) {
  Reply reply{.json = outcome_to_json(results.back())};
  Json rows = Json::array();
  TextTable table({"nodes", "run", "90% from", "to", "speed-up of the change"});
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const WhatIf& result = results[index];
    Json& row = rows.emplace_back(Json{{"nodes", nodes[index]},
                                       {"run_us", result.run_s * 1e6},
                                       {"run_low_us", result.run_low_s * 1e6},
                                       {"run_high_us", result.run_high_s * 1e6},
                                       {"speedup", result.speedup},
                                       {"speedup_low", result.speedup_low},
                                       {"speedup_high", result.speedup_high}});
    add_against(row, result.against);
    table.add({std::to_string(nodes[index]), format_time(result.run_s * 1e6),
               format_time(result.run_low_s * 1e6), format_time(result.run_high_s * 1e6),
               fmt::format("{:.3f}×", result.speedup)});
    reply.take_notes(result);
  }
  reply.json["scaling"] = rows;
  std::string text = describe_priced(results.back()) + table.text();
  for (std::size_t index = 0; index < nodes.size() && results[index].against; ++index)
    text += fmt::format("{} nodes: {}", nodes[index], describe_against(results[index].against));
  reply.text = [text] { return text; };
  return reply;
}

Reply trace_reply(const Replay& result) {
  Reply reply{.json = replay_to_json(result),
              .text = [text = describe_replay(result)] { return text; }};
  reply.take_notes(result);
  return reply;
}

}  // namespace collcast::cli
