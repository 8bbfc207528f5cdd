#include "fit/fit.hpp"

#include <fmt/format.h>

#include <chrono>

#include "advice/diagnosis/diagnosis.hpp"
#include "cli/options/options.hpp"
#include "cli/output/machine_text.hpp"
#include "cli/output/progress_line.hpp"
#include "cli/output/text_table.hpp"
#include "data/presets.hpp"
#include "fit/gpu/gpu_base.hpp"
#include "models/files/machine_file.hpp"
#include "models/notes.hpp"

namespace collcast::cli {
namespace {

std::string describe_fit(const FitResult& result) {
  TextTable table({"<model", "median error", "max error", "median error, held out"});
  for (const ModelError& each : result.models) {
    table.add({name_of(each.model), format_percent(each.median_error),
               format_percent(each.max_error), format_percent(each.held_out_median_error)});
  }
  std::string text = describe_machine(result.machine) +
                     fmt::format("\nFitted to {} timings", result.points) +
                     (result.models.empty() ? ".\n" : ":\n" + table.text());
  if (result.machine.evidence.anchors)
    text +=
        "These are the errors of the models alone. A forecast is also corrected by the timings "
        "near it.\n";
  if (!result.next_measurement.empty())
    text += "To narrow the intervals most, " + result.next_measurement + ".\n";
  return text;
}

/// A fit that ends within a second prints nothing.
std::function<void(const std::string&)> progress_printer() {
  return [start = std::chrono::steady_clock::now()](const std::string& stage) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (elapsed.count() >= 1) print_news(fmt::format("fit: {} ({:.0f} s)", stage, elapsed.count()));
  };
}

FitOptions read_fit_options(const Field& options, Context& context, MeasurementSet& measurements) {
  const std::optional<Field> base = options.find("base");
  FitOptions choices{
      .base = base ? *context.machine(*base)
                   : preset_machine(gpu_preset_for(measurements.measurements, measurements.assumed)
                                        .value_or(default_base)),
      .pool = is_set(options, "pool")};
  adopt_logged_node(choices.base, measurements.measurements);
  apply_topology(choices.base, options);
  options.read_count("segments", choices.segments);
  options.read_count("sockets", choices.sockets);
  options.read_count("cores_per_socket", choices.cores_per_socket);
  options.read_text("only", choices.only);
  if (!context.is_api()) choices.report_progress = progress_printer();
  if (const auto cores = options.find("cores")) {
    for (const auto& [level, count] : read_assignments(*cores, {}))
      choices.cores_of_level[level] = static_cast<int>(std::clamp<double>(count, 1, max_ranks));
  }
  return choices;
}

Reply run_fit(const Field& options, Context& context) {
  MeasurementSet measurements = read_measurements(options, context);
  constexpr std::size_t most_api_timings = 10'000;
  if (context.is_api() && measurements.measurements.size() > most_api_timings) {
    options["files"].fail(
        fmt::format("there are more timings than the API's limit of {}", most_api_timings));
  }
  FitResult result = fit_machine(measurements, read_fit_options(options, context, measurements));
  add_new(result.warnings, fault_warnings(std::exchange(result.rows, {})));
  result.machine.name =
      measurements.provenance.contains("host") ? measurements.provenance.at("host") : "fitted";
  options.read_text("name", result.machine.name);
  result.machine.description = fmt::format("Fitted to {} timings.", result.points);

  Reply reply{.text = [result] { return describe_fit(result); },
              .document = machine_to_text(result.machine)};
  reply.json["models"] = json_list(result.models, [](const ModelError& each) {
    return Json{{"name", name_of(each.model)},
                {"median_error", each.median_error},
                {"max_error", each.max_error},
                {"held_out_median_error", or_null(each.held_out_median_error)}};
  });
  reply.json["points"] = result.points;
  reply.json["next_measurement"] = result.next_measurement;
  reply.json["skipped"] = result.skipped;
  reply.json["outliers"] = json_list(result.outliers, [](const Measurement& row) {
    return Json{{"kind", kind_name(row.kind)},
                {"bytes", row.bytes},
                {"time_us", row.time_us},
                {"source", row.source.text()}};
  });
  reply.json["machine"] = machine_to_json(result.machine);
  reply.take_notes(result);
  return reply;
}

}  // namespace

Command fit_command() {
  using enum Flag::Type;
  return {"fit",
          "Fit α+nβ, LogGP and Send/Recv to measurements, and write a machine",
          {"collcast fit node.json -o machine.json",
           "collcast fit osu_latency.txt osu_allreduce.txt --ranks 64 --ppn 32 -o machine.json",
           "collcast fit osu_latency.txt --segments 1    # the classic single lines"},
          Flags{files_argument(),
                {"base",
                 Flag::Type::machine,
                 "Supplies what the data cannot identify (default: generic)",
                 {},
                 machine_presets()},
                {"segments", integer,
                 "At most this many lines in a curve (default: found from the data)"},
                {"cores", text, "LEVEL=N,...: the cores that each level finer than a socket spans"},
                {"only", text,
                 "If the files hold runs that cannot be mixed: fit those whose library, transport, "
                 "buffers or file name starts with this"},
                {"pool", toggle, "Fit unlike runs together"},
                {"name", text, "Of the machine"}} +
              import_flags() + topology_flags(),
          run_fit,
          true};
}

}  // namespace collcast::cli
