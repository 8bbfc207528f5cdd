#include <fmt/format.h>

#include <iostream>

#include "cli/launching/application.hpp"
#include "cli/options/options.hpp"
#include "cli/output/text_table.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

/// As for a run that is stopped before it has made any call.
constexpr int timed_out_status = 2;
constexpr int no_trace_status = 2;

std::string describe_profile(const Profile& profile) {
  constexpr std::size_t most_shown = 12;
  const double total_s = profile.total_s.value_or(0);
  std::vector<std::pair<double, std::vector<std::string>>> rows;
  double collectives_s = 0;
  double waiting_s = 0;
  double others_s = 0;
  const auto add = [&](const std::string& name, const std::string& size, const std::string& ranks,
                       std::optional<double> calls, double time_s, std::optional<double> wait_s) {
    rows.push_back(
        {time_s,
         {name, size, ranks, fmt::format("{:.10g}", calls.value_or(0)), format_time(time_s * 1e6),
          format_percent(time_s / total_s), wait_s ? format_time(*wait_s * 1e6) : "-"}});
  };
  for (const ProfileEntry& entry : profile.entries) {
    add(name_of(entry.collective), format_bytes(entry.bytes), std::to_string(entry.ranks),
        entry.calls, entry.time_s.value_or(0), entry.wait_s);
    collectives_s += entry.time_s.value_or(0);
    waiting_s += entry.wait_s.value_or(0);
  }
  for (const UnmodelledCall& call : profile.unmodelled) {
    add(call.name, "-", "-", call.calls, call.time_s.value_or(0), std::nullopt);
    others_s += call.time_s.value_or(0);
  }
  std::ranges::sort(rows, std::greater<>());
  TextTable table({"<call", "size", "ranks", "calls", "time", "of the run", "waiting"});
  for (std::size_t row = 0; row < std::min(most_shown, rows.size()); ++row)
    table.add(rows[row].second);
  return fmt::format(
             "The run took {}: {} in collectives{} and {} in other MPI calls. Per rank, the "
             "longest "
             "were:\n",
             format_time(total_s * 1e6), format_percent(collectives_s / total_s),
             waiting_s > 0 ? fmt::format(" ({} of that waiting for late ranks)",
                                         format_percent(waiting_s / collectives_s))
                           : "",
             format_percent(others_s / total_s)) +
         table.text();
}

Json profile_to_json(const Profile& profile) {
  const auto entry_to_json = [&](const ProfileEntry& entry) {
    return Json{{"collective", name_of(entry.collective)},
                {"bytes", entry.bytes},
                {"ranks", entry.ranks},
                {"ranks_per_node", entry.ranks_per_node},
                {"time_s", or_null(entry.time_s)},
                {"calls", or_null(entry.calls)},
                {"wait_s", or_null(entry.wait_s)},
                {"span_s", or_null(entry.span_s)},
                {"datatype", entry.datatype.empty() ? Json() : Json(entry.datatype)},
                {"op", entry.op ? Json(name_of(*entry.op)) : Json()},
                {"commutes", entry.op ? Json(entry.op != Op::noncommutative) : Json()},
                {"placement", name_of(entry.placement)},
                {"groups", or_null(entry.groups)},
                {"same_datatypes", !profile.mixed_datatypes.contains(entry.collective)}};
  };
  const auto call_to_json = [](const UnmodelledCall& call) {
    return Json{{"name", call.name},
                {"calls", or_null(call.calls)},
                {"time_s", or_null(call.time_s)},
                {"commutes", call.commutes ? Json() : Json(false)}};
  };
  return {{"total_s", or_null(profile.total_s)},
          {"partial", profile.is_partial.value_or(false)},
          {"library", profile.library},
          {"host", profile.host},
          {"calls", json_list(profile.entries, entry_to_json)},
          {"unmodelled", json_list(profile.unmodelled, call_to_json)}};
}

Reply run_profile(const Field& options, Context& context) {
  const Application application(options, false);
  std::ostream& output = context.prints_json() ? std::cerr : std::cout;
  const Application::Profiled run = application.profile(
      !is_set(options, "no_wait"), [&](std::string_view text) { output << text << std::flush; });
  if (!run.profile) {
    const std::string cause = application.explain(run.ending) + ". No profile was written";
    if (run.ending.status == 0) throw Error(cause);
    std::cerr << "collcast: " << printable(cause) << '\n';
    return {.status = run.ending.status, .is_printed = true};
  }
  Reply reply{.json = profile_to_json(*run.profile),
              .text = [profile = *run.profile] { return describe_profile(profile); },
              .document = run.csv,
              .status = run.ending.is_timed_out ? timed_out_status : run.ending.status,
              .text_is_aside = true,
              .was_measured = true};
  reply.take_notes(*run.profile);
  if (reply.status != 0) reply.warnings.push_back(application.explain(run.ending));
  if (!run.trace_fault.empty()) {
    reply.warnings.push_back("no trace was written: " + run.trace_fault);
    if (reply.status == 0) reply.status = no_trace_status;
  }
  return reply;
}

}  // namespace

Command profile_command() {
  return {"profile",
          "Run an MPI program as it is, and record where its time in MPI goes",
          {"collcast profile --launcher \"mpirun -np 6\" -o profile.csv -- pw.x -in silicon.in"},
          program_launch_flags() +
              Flags{{"no_wait", Flag::Type::toggle, "Do not measure the waiting for late ranks"},
                    {"trace", Flag::Type::output,
                     "Also record every call in this file, for `whatif` to replay"},
                    program_argument(Flag::Use::required_argument)},
          run_profile};
}

}  // namespace collcast::cli
