#include <fmt/format.h>

#include <set>

#include "advice/diagnosis/diagnosis.hpp"
#include "cli/options/options.hpp"
#include "cli/output/text_table.hpp"
#include "collectives/tables/rules_file.hpp"
#include "data/presets.hpp"
#include "fit/gpu/gpu_base.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

Json fault_to_json(const Fault& fault) {
  return {{"what", fault.what},
          {"first_bytes", fault.first_bytes},
          {"last_bytes", fault.last_bytes},
          {"factor", fault.factor},
          {"evidence", fault.evidence},
          {"cause_kind", name_of(fault.kind)},
          {"cause", fault.cause},
          {"remedy", fault.remedy},
          {"environment", fault.environment},
          {"hosts", fault.hosts}};
}

Json verdict_to_json(const Measurement& row, const Verdict& verdict, const Fault* fault) {
  const bool is_slow = fault != nullptr;
  return {{"collective", row.call_name()},
          {"algorithm", row.algorithm.empty() || !row.collective() ? Json() : Json(row.algorithm)},
          {"ranks", or_null(row.ranks)},
          {"ranks_per_node", or_null(row.ranks_per_node)},
          {"bytes", row.bytes},
          {"time_us", row.time_us},
          {"expected_us", or_null(verdict.expected_us)},
          {"verdict", name_of(verdict.speed)},
          {"busbw_gbytes", or_null(verdict.busbw_gbytes)},
          {"share_of_limit", or_null(verdict.share_of_limit)},
          {"cause_kind", is_slow ? Json(name_of(fault->kind)) : Json()},
          {"cause", is_slow ? Json(fault->cause) : Json()},
          {"evidence", is_slow ? Json(fault->evidence) : Json()},
          {"remedy", is_slow ? Json(fault->remedy) : Json()},
          {"file", row.source.file},
          {"line", row.source.number == 0 ? Json() : Json(row.source.number)}};
}

Json diagnosis_to_json(const Diagnosis& diagnosis, const std::vector<Measurement>& rows) {
  Json json = {{"summary", diagnosis.summary},
               {"slow", std::ranges::count(diagnosis.verdicts, Speed::slow, &Verdict::speed)},
               {"faults", json_list(diagnosis.faults, fault_to_json)},
               {"verdicts", Json::array()},
               // Adding a key later would copy the lists.
               {"warnings", Json::array()},
               {"assumed", Json::array()}};
  Json& verdicts = json["verdicts"];
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Verdict& verdict = diagnosis.verdicts[index];
    verdicts.push_back(verdict_to_json(
        rows[index], verdict, verdict.fault ? &diagnosis.faults[*verdict.fault] : nullptr));
  }
  return json;
}

std::string describe_diagnosis(const Diagnosis& diagnosis, const std::vector<Measurement>& rows) {
  constexpr std::size_t most_rows = 100;
  std::string text;
  for (const std::string& line : diagnosis.summary) text += printable(line) + "\n";
  const bool has_gpus = std::ranges::any_of(
      diagnosis.verdicts, [](const Verdict& each) { return each.busbw_gbytes.has_value(); });
  const auto with_rates = [&](std::vector<std::string> cells, const std::string& rate,
                              const std::string& share) {
    if (has_gpus) cells.insert(cells.end() - 2, {rate, share});
    return cells;
  };
  TextTable table(with_rates({"<call", "ranks", "size", "time", "expected", "<verdict", "<cause"},
                             "busbw GB/s", "of limit"));
  std::size_t shown = 0;
  for (std::size_t index = 0; index < rows.size() && shown < most_rows; ++index) {
    const Measurement& row = rows[index];
    const Verdict& verdict = diagnosis.verdicts[index];
    if ((rows.size() > most_rows || row.is(Probe::survey)) && verdict.speed != Speed::slow)
      continue;
    ++shown;
    const std::string& detail = row.collective()        ? row.algorithm
                                : row.is(Probe::survey) ? row.hosts
                                                        : row.level;
    const bool is_plain = detail.empty() || detail == default_algorithm;
    table.add(with_rates(
        {printable(row.call_name() + (is_plain ? "" : " " + detail)),
         row.ranks ? std::to_string(*row.ranks) : "-", format_bytes(row.bytes),
         format_time(row.time_us), verdict.expected_us ? format_time(*verdict.expected_us) : "-",
         name_of(verdict.speed),
         verdict.fault ? name_of(diagnosis.faults[*verdict.fault].kind) : ""},
        verdict.busbw_gbytes ? fmt::format("{:.2f}", *verdict.busbw_gbytes) : "-",
        format_percent(verdict.share_of_limit)));
  }
  if (shown > 0) text += "\n" + table.text();
  if (shown < rows.size())
    text += fmt::format("{} rows are not shown; --json or --format csv gives them all.\n",
                        rows.size() - shown);
  return text;
}

void require_within_api_limits(const MeasurementSet& set, const Field& files) {
  constexpr std::size_t most_timings = 10'000;
  constexpr Bytes most_ranks_in_all = Bytes{1} << 21;
  constexpr Rank most_ranks = 1 << 16;
  if (set.measurements.size() > most_timings)
    files.fail(fmt::format("there are more timings than the API's limit of {}", most_timings));
  Bytes ranks = 0;
  for (const Measurement& row : set.measurements) {
    ranks += row.ranks.value_or(2);
    if (row.ranks > most_ranks)
      files.fail(fmt::format("a job has more ranks than the API's limit of {}", most_ranks));
  }
  if (ranks > most_ranks_in_all)
    files.fail(fmt::format("the rows' ranks add up to more than the API's limit of {}",
                           most_ranks_in_all));
}

/// Rules may count elements or all ranks' bytes, so their sizes depend on the job in the log.
RulesFile read_loaded_rules(const Field& options, const Context& context,
                            const MeasurementSet& set) {
  Request job = read_request(options);
  std::set<Rank> ranks;
  for (const Measurement& row : set.measurements) {
    if (!job.datatype && is_reduction(row.collective().value_or(Collective::bcast)))
      job.datatype = row.datatype;
    if (!job.library && !row.library.empty()) job.library = recognise_library(row.library);
    if (row.collective() && row.ranks) {
      ranks.insert(*row.ranks);
      job.ppn = std::max(job.ppn, row.ranks_per_node.value_or(1));
    }
  }
  const Context::Input input = context.input(options["rules"]);
  if (std::ssize(input.text) > max_rules_file_bytes)
    throw InputError({input.name},
                     "the file is above the limit of " + format_bytes(max_rules_file_bytes));
  return read_rules(input.text, input.name, job, {ranks.begin(), ranks.end()});
}

Reply run_diagnose(const Field& options, Context& context) {
  MeasurementSet set = read_measurements(options, context, true);
  std::vector<std::string> unused_notes;
  const Machine typical =
      preset_machine(gpu_preset_for(set.measurements, unused_notes).value_or(default_base));
  if (context.is_api()) require_within_api_limits(set, options["files"]);
  DiagnosisOptions known{.typical = &typical,
                         .expects_offload = options.find("in_network").has_value(),
                         .assumed = read_premises(options)};
  std::shared_ptr<const Machine> machine;
  if (options.find("machine")) machine = read_machine_option(options, context);
  known.machine = machine.get();
  for (const Flag& flag : topology_flags()) {
    if (const auto change = options.find(flag.name); change && !machine)
      change->fail("this changes a machine; name one with --machine");
  }
  MeasurementSet other;
  if (const auto against = options.find("against")) {
    // The other run is what this one is to be told from, so it does not share its algorithm.
    nlohmann::json shared = options.json();
    for (const char* key : {"algorithm", "segment_bytes", "fanout"}) shared.erase(key);
    shared["files"] = nlohmann::json::array({against->json()});
    other = read_measurements(Field(shared, ""), context, true);
    if (context.is_api()) require_within_api_limits(other, *against);
    add_new(set.warnings, other.warnings);
    known.against = &other;
  }
  RulesFile rules;
  if (options.find("rules")) {
    rules = read_loaded_rules(options, context, set);
    known.rules = &rules.table;
    if (std::ranges::any_of(rules.findings, &Finding::is_problem))
      set.warnings.emplace_back(
          "the rules file has faults of its own; `collcast audit` lists them");
  }
  const Diagnosis diagnosis = diagnose(set, known);
  Reply reply{.text = [text = describe_diagnosis(diagnosis, set.measurements)] { return text; },
              .status = diagnosis.faults.empty() ? 0 : 1};
  reply.json = diagnosis_to_json(diagnosis, set.measurements);
  reply.take_notes(diagnosis);
  return reply;
}

}  // namespace

Command diagnose_command() {
  return {
      "diagnose",
      "Say whether a benchmark's log is slow, why, and what to set",
      {"collcast diagnose osu_allreduce.txt --ranks 512 --ppn 32 --machine hdr"},
      Flags{files_argument(),
            machine_argument(Flag::Use::optional),
            {"against", Flag::Type::input, "Another run of the same benchmark, to compare with"},
            {"rules", Flag::Type::input, "The rules file that the library had loaded"},
            assume_flag()} +
          import_flags() + topology_flags(),
      run_diagnose,
      true};
}

}  // namespace collcast::cli
