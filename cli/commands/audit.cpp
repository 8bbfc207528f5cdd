#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "advice/selection/select.hpp"
#include "cli/options/options.hpp"
#include "cli/output/text_table.hpp"
#include "collectives/tables/format.hpp"
#include "data/presets.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

bool names_machine(const std::string& argument) {
  if (!std::filesystem::exists(argument)) return is_machine_preset(argument);
  return read_text_file(argument).find(machine_format) != std::string::npos;
}

Reply describe(const RulesFile& file, const std::string& path, const std::vector<Rank>& ranks) {
  Reply reply{.json = {{"format", name_of(file.format)}, {"rules", Json::array()}}};
  std::string text =
      fmt::format("{} is in the {} format, and selects:\n", printable(path), name_of(file.format));
  for (const Block& block : file.table.blocks) {
    const auto is_covered = [&](Rank count) {
      return count >= block.from_ranks && count <= block.to_ranks;
    };
    if (!ranks.empty() && std::ranges::none_of(ranks, is_covered)) continue;
    for (std::size_t index = 0; index < block.rules.size() && block.to_ranks > 1; ++index) {
      const Rule& rule = block.rules[index];
      const std::string words = describe_range(block, index) + ": " + rule.choice.text();
      text += "  " + printable(words) + "\n";
      reply.json["rules"].push_back({{"collective", name_of(block.collective)},
                                     {"from_ranks", block.from_ranks},
                                     {"to_ranks", block.to_ranks},
                                     {"from_bytes", rule.from_bytes},
                                     {"to_bytes", or_null(block.last_bytes(index))},
                                     {"algorithm", rule.choice.algorithm},
                                     {"segment_bytes", rule.choice.segment_bytes},
                                     {"fanout", or_null(rule.choice.fanout)},
                                     {"description", words}});
    }
  }
  if (reply.json["rules"].empty()) text += "  nothing\n";
  reply.json["findings"] = json_list(file.findings, [&](const Finding& finding) {
    text += printable(fmt::format("{}: {}: {}", SourceLine{path, finding.line}.text(),
                                  name_of(finding.kind), finding.message)) +
            "\n";
    return Json{{"kind", name_of(finding.kind)},
                {"problem", finding.is_problem()},
                {"line", finding.line == 0 ? Json() : Json(finding.line)},
                {"message", finding.message},
                {"assumes", finding.unless ? Json(name_of(*finding.unless)) : Json()}};
  });
  reply.json["unknown"] = file.unknown;
  for (const std::string& matter : file.unknown) text += "unknown: " + printable(matter) + "\n";
  reply.text = [text] { return text; };
  reply.status = std::ranges::any_of(file.findings, &Finding::is_problem) ? 1 : 0;
  return reply;
}

Reply run_audit(const Field& options, Context& context) {
  std::vector<std::string> paths = options["files"].json();
  std::optional<Machine> machine;
  if (paths.size() > 1 && names_machine(paths[0])) {
    machine = load_machine(paths[0]);
    apply_topology(*machine, options);
    paths.erase(paths.begin());
  }
  const std::vector<Rank> ranks =
      options.find("ranks") ? read_counts(options["ranks"]) : std::vector<Rank>();
  nlohmann::json for_logs = options.json();
  for_logs["files"] = std::vector(paths.begin() + 1, paths.end());
  for_logs["ranks"] = ranks.size() == 1 ? nlohmann::json(ranks[0]) : nlohmann::json();
  const MeasurementSet logs = read_measurements(Field(for_logs, ""), context);

  const Request job = read_request(options);
  const auto reduction = std::ranges::find_if(logs.measurements, [](const Measurement& row) {
    return is_reduction(row.collective().value_or(Collective::bcast));
  });
  Request as_logged = job;
  if (!job.datatype && reduction != logs.measurements.end())
    as_logged.datatype = reduction->datatype;
  std::set<Rank> jobs(ranks.begin(), ranks.end());
  for (const Measurement& row : logs.measurements) {
    if (row.ranks && is_sized_per_block(row.collective().value_or(Collective::bcast)))
      jobs.insert(*row.ranks);
  }
  RulesFile file = read_rules(read_text_file(paths[0], max_rules_file_bytes), paths[0], as_logged,
                              {jobs.begin(), jobs.end()});
  const Premises assumed = read_premises(options);
  std::erase_if(file.findings,
                [&](const Finding& each) { return each.unless && assumed.contains(*each.unless); });
  if (machine) price_rules(file, *machine, job, ranks, assumed);
  explain_anomalies(file, logs.measurements);
  Reply reply = describe(file, paths[0], ranks);
  if (format_of(file.format).counts_elements && !as_logged.datatype)
    reply.assumed.emplace_back("datatype: float, which IMB and OSU reduce; give --datatype");
  reply.take_notes(logs);
  return reply;
}

}  // namespace

Command audit_command() {
  Flags flags = import_flags();
  *std::ranges::find(flags, "ranks", &Flag::name) = {
      "ranks", Flag::Type::list,
      "Job sizes for which to show and price the rules; also the ranks of a log that does not say"};
  return {"audit",
          "Explain an Open MPI, MPICH, NCCL or FCA rules file, and find its faults",
          {"collcast audit rules.conf", "collcast audit machine.json rules.conf --ranks 64,256",
           "collcast audit fca_mpi_spec.ini imb.txt"},
          Flags{{"files", Flag::Type::inputs, "[MACHINE] RULES [BENCHMARK LOGS...]",
                 Flag::Use::required_argument},
                model_flag(),
                assume_flag()} +
              flags + topology_flags(),
          run_audit};
}

}  // namespace collcast::cli
