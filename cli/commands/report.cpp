#include "cli/report/report.hpp"

#include <set>

#include "cli/options/against.hpp"
#include "cli/options/options.hpp"
#include "cli/output/forecast_reply.hpp"
#include "cli/output/gpu_bandwidth.hpp"
#include "cli/report/parts.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/tables/premises.hpp"

namespace collcast::cli {
namespace {

const Flags& report_flags() {
  static const Flags flags =
      Flags{machine_argument(),
            files_argument(Flag::Use::optional_argument),
            {"bytes", Flag::Type::size,
             "Size of the call in the table and the timeline (default 64KiB)"},
            against_flag(),
            {"library_only", Flag::Type::toggle, "Show only the algorithms that the library has"},
            model_flag()} +
      import_flags() + topology_flags();
  return flags;
}

/// Ranks, then ranks per node.
using TimedLayout = std::pair<Rank, Rank>;

std::optional<TimedLayout> layout_timed(const Measurement& row, Collective collective) {
  if (!row.is(collective) || !row.ranks) return std::nullopt;
  return TimedLayout{*row.ranks, std::min(*row.ranks, row.ranks_per_node.value_or(1))};
}

/// What the options leave open is that of the largest job that was timed and agrees with them.
void choose_call(Request& request, const Field& options, const MeasurementSet& timings,
                 Rank most_ranks) {
  const std::vector<Measurement>& rows = timings.measurements;
  const auto first = std::ranges::find_if(
      rows, [](const Measurement& row) { return row.collective() && row.ranks; });
  if (first != rows.end() && !options.find("collective"))
    request.collective = first->collective().value_or(request.collective);
  if (request.collective == Collective::pingpong)
    options["collective"].fail("a report is of a collective; it shows the ping-pong too");
  const std::optional<Field> ranks = options.find("ranks");
  const bool has_ppn = options.find("ppn").has_value();
  request.ranks = ranks ? static_cast<Rank>(ranks->integer(2, most_ranks))
                        : std::clamp(4 * request.ppn, 16, most_ranks);
  std::optional<TimedLayout> largest;
  for (const Measurement& row : rows) {
    const std::optional<TimedLayout> layout = layout_timed(row, request.collective);
    if (layout && layout->first <= most_ranks && (!ranks || layout->first == request.ranks) &&
        (!has_ppn || layout->second == request.ppn))
      largest = std::max(largest, layout);
  }
  if (largest) std::tie(request.ranks, request.ppn) = *largest;
  request.bytes = 64 * kibibyte;
  options.read_bytes("bytes", request.bytes);
  if (request.collective == Collective::barrier) request.bytes = 0;
}

void add_timings(Json& data, const Request& request, const MeasurementSet& timings) {
  std::set<TimedLayout, std::greater<>> layouts;
  Json measured = Json::array();
  for (const Measurement& row : timings.measurements) {
    const std::optional<TimedLayout> layout = layout_timed(row, request.collective);
    if (layout) layouts.insert(*layout);
    if (layout != TimedLayout{request.ranks, std::min(request.ppn, request.ranks)}) continue;
    measured.push_back({{"algorithm", row.algorithm.empty() ? default_algorithm : row.algorithm},
                        {"bytes", row.bytes},
                        {"time_us", row.time_us},
                        {"statistic", name_of(row.statistic)}});
  }
  data["measured"] = std::move(measured);
  data["measured_layouts"] = json_list(layouts, [](const TimedLayout& layout) {
    return Json{{"ranks", layout.first}, {"ppn", layout.second}};
  });
}

/// What tells this side from another of the same machine.
std::string name_with_structure(const Machine& machine, const Field& options) {
  nlohmann::json side = {{"machine", machine.name}};
  for (const Flag& flag : topology_flags()) {
    if (const auto value = options.find(flag.name)) side[flag.name] = value->json();
  }
  return side_name(Field(side, ""));
}

/// The page colours algorithms by these lists, which no option changes.
Json names_by_collective() {
  Json names = Json::object();
  for (const Library& library : {Library{}, parse_library("nccl")}) {
    for (const Algorithm& entry : algorithms_for(on_any_gpus(under(library))))
      names[name_of(entry.collective)].push_back(entry.name);
  }
  return names;
}

/// Another command's reply to `given` and those of `options` that are named, or its refusal.
Json reply_of(const Command& command, nlohmann::json given, const Field& options,
              const Flags& passed, Context& context) {
  for (const Flag& flag : passed) {
    if (options.find(flag.name)) given.emplace(flag.name, options.json()[flag.name]);
  }
  try {
    return command.run(Field(given, ""), context).take_json();
  } catch (const Error& error) {
    return {{"error", {{"message", error.what()}}}};
  }
}

/// What a program must be like for a rule that names this to be right; nothing if any will do.
std::optional<std::string> condition_for(const Forecast& forecast, const Problem& problem) {
  const std::optional<Premises> needed = premises_of_rule(
      problem, {forecast.algorithm, problem.segment_bytes, problem.fanout, problem.protocol});
  if (!needed) return "every call of the program is just like this one";
  return needed->empty() ? std::nullopt : std::optional(describe_premises(*needed));
}

/// The served page asks for the rules when they are wanted. A file has to carry them.
void add_rules(Json& data, const Side& side, const Field& options, Context& context) {
  const Request& request = side.request;
  const Library library = request.library.value_or(library_of(*side.machine));
  const TableFormat format =
      implementation_of(library).table_format(library).value_or(TableFormat::csv);
  const std::string file = name_of(format) + "-rules.txt";
  const nlohmann::json question = {{"format", name_of(format)},
                                   {"collective", name_of(request.collective)},
                                   {"ranks", request.ranks},
                                   {"ppn", std::min(request.ppn, request.ranks)},
                                   {"path", file}};
  data["rules_request"] = question;
  data["rules_file"] = file;
  if (context.is_api()) return;
  // The search prices each size many times over, which for larger jobs outlasts the rest.
  constexpr Rank most_ranks_with_rules = 1 << 14;
  if (request.ranks > most_ranks_with_rules) {
    data["rules"]["error"]["message"] = "for so many ranks, run collcast select";
    return;
  }
  Context in_json(Context::Caller::command_line, true);
  data["rules"] = reply_of(select_command(), question, options,
                           Flags{machine_argument(), model_flag()} + job_flags() + topology_flags(),
                           context.replies_in_json() ? context : in_json);
}

/// What `diagnose` says of the files. Switches that an option adds are a plan, and not what they
/// ran on.
void add_diagnosis(Reply& reply, const Field& options, Context& context) {
  if (options.items_of("files").empty()) return;
  Flags passed = Flags{machine_argument(), files_argument()} + import_flags() + topology_flags();
  std::erase_if(passed, [](const Flag& flag) { return flag.name == "in_network"; });
  Json diagnosis = reply_of(diagnose_command(), nlohmann::json::object(), options, passed, context);
  if (diagnosis.contains("error")) {
    reply.warnings.push_back("the timings are not judged: " +
                             diagnosis["error"]["message"].get<std::string>());
  } else {
    reply.json["diagnosis"] = std::move(diagnosis);
  }
}

/// A view that cannot be drawn leaves the others standing.
template <typename Make>
Json view_or_null(const Make& make, std::string& reason) {
  try {
    return make();
  } catch (const Error& error) {
    reason = error.what();
    return nullptr;
  }
}

Reply run_report(const Field& options, Context& context) {
  Side side = read_side(options, context);
  const Machine& machine = *side.machine;
  Request& request = side.request;
  const MeasurementSet files = read_measurements(options, context);
  const bool has_collectives = std::ranges::any_of(
      files.measurements, [](const Measurement& row) { return row.collective().has_value(); });
  const MeasurementSet fitted = has_collectives ? MeasurementSet() : fitted_timings(machine);
  const MeasurementSet& timings = has_collectives ? files : fitted;
  choose_call(request, options, timings, context.is_api() ? 1 << 14 : 1 << 20);

  std::optional<Forecast> drawn;
  if (!request.algorithm.empty()) {
    problem_for(machine, request);
    drawn = options["algorithm"].parsed(
        [&](const std::string& /*name*/) { return predict(machine, request).forecasts.at(0); });
    request.algorithm.clear();
  }
  const std::vector<Bytes> sizes = curve_sizes(request);
  const Sweep curves = sweep(machine, request, {request.ranks}, sizes, false);
  const SweepPoint& call = *std::ranges::find(curves.points, request.bytes, &SweepPoint::bytes);
  if (!drawn && !call.prediction.forecasts.empty()) drawn = call.prediction.forecasts.front();

  Reply reply{.document_is_result = true};
  reply.take_notes(files);
  reply.take_notes(call.prediction);
  for (const SweepPoint& point : curves.points) add_new(reply.assumed, point.prediction.assumed);
  Json& data =
      reply.json = {{"machine", machine.name},
                    {"description", machine.description},
                    {"collective", name_of(request.collective)},
                    {"ranks", request.ranks},
                    {"ppn", std::min(request.ppn, request.ranks)},
                    {"bytes", request.bytes},
                    {"library", call.prediction.library.text()},
                    {"library_only", request.library_only},
                    {"in_network", machine.in_network ? Json(machine.in_network->name) : Json()}};
  // The other side runs the same call, and takes its own fastest algorithm.
  nlohmann::json shared = options.json();
  shared.update(
      {{"collective", name_of(request.collective)}, {"ppn", request.ppn}, {"algorithm", nullptr}});
  if (const auto rival = sweep_rival(Field(shared, ""), report_flags(), context, side,
                                     {request.ranks}, sizes, reply)) {
    data["side"] = name_with_structure(machine, options);
    data["against"] = rival->name;
    data["comparisons"] = comparisons_to_json(curves, *rival);
    const Side other =
        read_side(Field(read_against(Field(shared, ""), report_flags()).value(), ""), context);
    if (other.machine->name == machine.name)
      data["differences"] = differences_data(machine, *other.machine);
    if (data["side"] == data["against"]) data["against"] = "the other " + rival->name;
  }
  data["algorithms"] = names_by_collective();
  data["predictions"] = json_list(call.prediction.forecasts, [&](const Forecast& each) {
    Json json = forecast_to_json(each, call);
    add_gpu_keys(json, request.collective, call, each);
    return json;
  });
  data["right_only_if"] = Json::object();
  const Problem problem = problem_for(machine, request);
  for (const Forecast& each : call.prediction.forecasts) {
    if (const auto condition = condition_for(each, problem))
      data["right_only_if"][each.algorithm] = *condition;
  }
  data["curves"] = curves_data(curves);
  data["winners"] = winners_data(machine, request, curves, reply);
  data["levels"] = levels_data(machine, files.measurements);
  data["parameters"] = parameters_data(machine);
  add_timings(data, request, timings);
  std::string reason;
  data["accuracy"] = view_or_null([&] { return accuracy_data(machine, timings, request); }, reason);
  if (!reason.empty())
    reply.warnings.push_back("the timings are not compared with forecasts: " + reason);
  reason = "No algorithm can be priced for this call.";
  data["timeline"] =
      drawn ? view_or_null([&] { return timeline_data(machine, request, *drawn); }, reason)
            : Json();
  if (data["timeline"].is_null()) data["no_timeline"] = reason;
  add_diagnosis(reply, options, context);
  add_rules(data, side, options, context);
  if (!context.is_api()) reply.document = report_page(Reply(reply).take_json());
  return reply;
}

}  // namespace

Command report_command() {
  return {"report",
          "Write one self-contained HTML page of charts",
          {"collcast report machine.json timings.json -o report.html",
           "collcast report hdr --in-network sharp-v2 --ranks 256 --algorithm ring --bytes 1MiB -o "
           "report.html"},
          report_flags(),
          run_report,
          true};
}

}  // namespace collcast::cli
