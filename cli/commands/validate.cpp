#include "fit/validate.hpp"

#include <fmt/format.h>

#include "cli/options/options.hpp"
#include "cli/output/text_table.hpp"

namespace collcast::cli {
namespace {

Json summary_to_json(const ErrorSummary& summary) {
  return {{"label", summary.label},
          {"points", summary.points},
          {"median_error", summary.median_error},
          {"p90_error", summary.p90_error},
          {"max_error", summary.max_error},
          {"bias", summary.bias},
          {"coverage", summary.coverage},
          {"interval_width", summary.interval_width}};
}

Json comparison_to_json(const Comparison& each) {
  return {{"kind", kind_name(each.row.kind)}, {"algorithm", each.forecast.algorithm},
          {"ranks", or_null(each.row.ranks)}, {"ranks_per_node", or_null(each.row.ranks_per_node)},
          {"bytes", each.row.bytes},          {"statistic", name_of(each.row.statistic)},
          {"measured_us", each.row.time_us},  {"time_us", each.forecast.time_us},
          {"low_us", each.forecast.low_us},   {"high_us", each.forecast.high_us}};
}

std::string describe_validation(const Validation& validation) {
  TextTable table({"<by the " + name_of(validation.model) + " model", "points", "median error",
                   "90th percentile", "bias", "in 90% interval"});
  const auto add = [&](const std::vector<ErrorSummary>& summaries, const char* suffix) {
    for (const ErrorSummary& each : summaries) {
      table.add({each.label + suffix, std::to_string(each.points),
                 format_percent(each.median_error), format_percent(each.p90_error),
                 format_percent(each.bias), format_percent(each.coverage)});
    }
    table.add({});
  };
  add(validation.by_algorithm, "");
  add(validation.by_size, "");
  add(validation.by_ranks, " ranks");
  add({validation.overall}, "");
  std::string text = table.text();
  if (validation.mean_regret) {
    text += fmt::format(
        "Against the best algorithm measured, our choice loses {} on average, and the library's "
        "default {}.\n",
        format_percent(validation.mean_regret), format_percent(validation.default_regret));
  }
  return text + "What would help most:\n  " + join(validation.next_measurements, "\n  ") + "\n";
}

Reply run_validate(const Field& options, Context& context) {
  std::optional<Model> model;
  std::optional<double> most_error;
  options.read_named("model", model);
  options.read_number("max_error", most_error);
  const std::shared_ptr<const Machine> machine = read_machine_option(options, context);
  const Validation validation = validate(*machine, read_measurements(options, context), model);
  Reply reply{.json = summary_to_json(validation.overall),
              .text = [validation] { return describe_validation(validation); }};
  reply.json.erase("label");
  reply.json.update({{"model", name_of(validation.model)},
                     {"mean_regret", or_null(validation.mean_regret)},
                     {"default_regret", or_null(validation.default_regret)},
                     {"skipped", validation.skipped},
                     {"by_algorithm", json_list(validation.by_algorithm, summary_to_json)},
                     {"by_size", json_list(validation.by_size, summary_to_json)},
                     {"by_ranks", json_list(validation.by_ranks, summary_to_json)},
                     {"next_measurements", validation.next_measurements},
                     {"comparisons", json_list(validation.comparisons, comparison_to_json)}});
  reply.take_notes(validation);
  if (most_error && validation.overall.median_error > *most_error) {
    reply.warnings.push_back(fmt::format("the median error, {}, is above --max-error",
                                         format_percent(validation.overall.median_error)));
    reply.status = 1;
  }
  return reply;
}

}  // namespace

Command validate_command() {
  return {"validate",
          "Compare a machine's forecasts with measurements",
          {"collcast validate machine.json timings.json",
           "collcast validate machine.json osu_allreduce.txt --ranks 512 --ppn 32 --max-error 0.2"},
          Flags{machine_argument(),
                files_argument(),
                model_flag(),
                {"max_error", Flag::Type::number,
                 "Exit with 1 if the median error is above this fraction"}} +
              import_flags() + topology_flags(),
          run_validate,
          true};
}

}  // namespace collcast::cli
