#include "tests/fuzz/readers.hpp"

#include <cmath>
#include <sstream>

#include "advice/applications/training/step.hpp"
#include "advice/applications/whatif.hpp"
#include "advice/diagnosis/diagnosis.hpp"
#include "advice/sparse_products/ranking.hpp"
#include "cli/api/api.hpp"
#include "cli/options/options.hpp"
#include "collectives/tables/plan_file.hpp"
#include "collectives/tables/rules_file.hpp"
#include "collectives/user_algorithms/own_algorithm.hpp"
#include "data/presets.hpp"
#include "fit/fit.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/measurement_file.hpp"
#include "probes/logs/import.hpp"
#include "probes/logs/torch_trace.hpp"

namespace collcast::fuzz {
namespace {

/// Larger jobs reach no more of a reader, and would take the time of thousands of inputs.
constexpr Rank few_ranks = 32;
constexpr std::size_t few_rows = 12;

void require(bool holds, const std::string& promise) {
  if (!holds) throw std::logic_error("broken promise: " + promise);
}

template <typename Parser>
void require_readable(const Parser& parse, const std::string& written) {
  try {
    parse(written, "output");
  } catch (const Error& error) {
    require(false, std::string("what collcast writes, it reads; ") + error.what());
  }
}

const Machine& any_machine() {
  static const Machine machine = preset_machine("hdr");
  return machine;
}

MeasurementSet read_timings(const std::string& text) {
  MeasurementSet set = import_text(text, "input", {.ranks = 4});
  require_readable(parse_measurements, measurements_to_text(set));
  return set;
}

void diagnose_timings(const std::string& text) {
  const MeasurementSet set = read_timings(text);
  const bool is_small = set.measurements.size() <= few_rows &&
                        std::ranges::all_of(set.measurements, [](const Measurement& row) {
                          return row.ranks <= few_ranks;
                        });
  for (const Machine* const machine : {static_cast<const Machine*>(nullptr), &any_machine()}) {
    if (machine != nullptr && !is_small) break;
    const Diagnosis found = diagnose(set, {.machine = machine});
    for (const Verdict& verdict : found.verdicts)
      require(std::isfinite(verdict.expected_us.value_or(0)), "an expected time is a number");
    for (const Fault& fault : found.faults)
      require(fault.factor >= 1 && !fault.remedy.empty(), "a fault is no gain, and has a remedy");
  }
}

void fit_timings(const std::string& text) {
  const MeasurementSet set = read_timings(text);
  if (set.measurements.size() > few_rows) return;
  for (const Measurement& row : set.measurements) {
    if (row.ranks.value_or(2) > few_ranks) return;
  }
  const FitResult fitted = fit_machine(set, {.base = any_machine()});
  for (const ModelError& each : fitted.models)
    require(std::isfinite(each.max_error), "a fit's error is a number");
  const std::string written = machine_to_text(fitted.machine);
  require(written.find("_us\": null") == std::string::npos, "a fitted time is a number");
  require_readable(parse_machine, written);
}

void forecast_on_machine(const std::string& text) {
  const Machine machine = parse_machine(text, "input");
  require_readable(parse_machine, machine_to_text(machine));
  for (const char* algorithm : {"default", machine.node.gpu ? "ring" : "nonoverlapping",
                                machine.node.gpu ? "tree" : "innetwork"}) {
    const Request request{.ranks = 12, .ppn = 3, .bytes = 64 * kibibyte, .algorithm = algorithm};
    for (const Forecast& each : predict(machine, request).forecasts) {
      require(0 <= each.low_us && each.low_us <= each.high_us && std::isfinite(each.high_us),
              "an interval is finite and in order");
    }
  }
}

void audit_rules(const std::string& text) {
  RulesFile file = read_rules(text, "input");
  std::size_t rules = 0;
  for (const Block& block : file.table.blocks) {
    for (std::size_t rule = 0; rule < block.rules.size(); ++rule, ++rules)
      describe_range(block, rule);
  }
  if (rules <= 2) price_rules(file, any_machine(), {}, {3});
}

void read_plan(const std::string& text) {
  require_readable(parse_plan, export_plan(parse_plan(text, "input"), {}).text);
}

void price_profile(const std::string& text) {
  const Profile profile = read_profile(text, "input", {.ranks = 4});
  if (profile.entries.size() > 2) return;
  for (const ProfileEntry& entry : profile.entries) {
    if (entry.ranks > few_ranks) return;
  }
  const double speedup = what_if(any_machine(), profile, {.bandwidth_scale = 2}).speedup;
  require(speedup > 0 && std::isfinite(speedup), "a speed-up is a positive number");
}

void price_step(const std::string& text) {
  static const Machine gpus = preset_machine("h100");
  const TrainingTrace trace = parse_torch_trace(text, "input");
  for (const TrainingCall& call : trace.calls) {
    if (std::max(trace.ranks, call.kind.group.ranks) > 2 * few_ranks) return;
  }
  const WhatIf step =
      what_if_training(trace, {gpus, {.bandwidth_scale = 2}}, nullptr, preset_switches("sharp-v3"));
  require(step.run_low_s <= step.run_s && step.run_s <= step.run_high_s &&
              std::isfinite(step.run_high_s),
          "a step's interval is finite and in order");
}

void prove_own_algorithm(const std::string& text) {
  const OwnAlgorithm algorithm = parse_own_algorithm(text, "input", 4);
  const Problem problem{{.layout = {.ranks = 4}, .count = 8}};
  if (prove(problem, algorithm).fault) return;
  const Timing timing =
      simulate(any_machine(), Model::sendrecv, build_schedule(problem, algorithm));
  require(timing.slowest_us >= 0 && std::isfinite(timing.slowest_us), "what is proved has a time");
}

void rank_matrix(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> assumed;
  const SparseMatrix matrix = parse_matrix_market(stream, "input", assumed);
  for (const MatrixIndex column : matrix.column_of)
    require(column >= 0 && column < matrix.columns, "columns are in range");
  if (std::max(matrix.rows(), matrix.columns) <= 1000)
    spmv::rank_candidates(any_machine(), matrix, 2, 2);
}

/// The first letter picks the option that the rest is the value of.
void read_option(const std::string& text) {
  static const std::vector<std::function<void(const nlohmann::json&)>> options = {
      [](const auto& value) {
        for (const Bytes bytes : cli::read_sizes(Field(value, "")))
          require(parse_bytes(format_bytes(bytes)) == bytes, "a size is read as it is written");
      },
      [](const auto& value) { cli::read_counts(Field(value, "")); },
      [](const auto& value) { cli::read_collectives(Field(value, "")); },
      [](const auto& value) { cli::read_assignments(Field(value, ""), {}); },
      [](const auto& value) { Field(value, "").parsed(parse_library); },
      [](const auto& value) {
        Machine machine = any_machine();
        cli::apply_topology(machine, Field({{"torus", value}}, ""));
      }};
  if (!text.empty()) options[static_cast<unsigned char>(text[0]) % options.size()](text.substr(1));
}

/// As over HTTP, where a request can reach no file.
void answer_request(const std::string& text) {
  static cli::Context context(cli::Context::Caller::network);
  const Json reply = cli::answer(text, "", context);
  for (const Json& each : reply.is_array() ? reply : Json::array({reply}))
    require(!each.contains("error") || !each["error"].contains("internal"), to_text(each));
}

}  // namespace

const std::map<std::string, Reader>& readers() {
  static const std::map<std::string, Reader> by_name = {
      {"logs", diagnose_timings},    {"csv", fit_timings},
      {"measurements", fit_timings}, {"rules", audit_rules},
      {"profile", price_profile},    {"machine", forecast_on_machine},
      {"matrix", rank_matrix},       {"sizes", read_option},
      {"api", answer_request},       {"algorithm", prove_own_algorithm},
      {"plan", read_plan},           {"training", price_step}};
  return by_name;
}

}  // namespace collcast::fuzz
