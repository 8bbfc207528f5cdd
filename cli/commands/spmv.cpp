#include <fmt/format.h>

#include <filesystem>
#include <sstream>

#include "advice/sparse_products/ranking.hpp"
#include "cli/launching/launch.hpp"
#include "cli/options/options.hpp"
#include "cli/output/text_table.hpp"

namespace collcast::cli {
namespace {

using MeasuredTimes = std::map<std::string, double>;

MeasuredTimes measure_candidates(const Field& options, const std::vector<std::string>& names,
                                 const spmv::Candidate& plain, Reply& reply) {
  double budget_s = 10;
  options.read_number("budget", budget_s);
  const std::string usual = fmt::format("mpirun -np {} --map-by ppr:{}:node --bind-to core",
                                        plain.processes(), plain.processes_per_node);
  const MeasurementSet set =
      ProbeLauncher(options, usual)
          .run({.arguments = {"--spmv", std::filesystem::absolute(options["matrix"].text()),
                              "--ranks", std::to_string(plain.processes()), "--ppn",
                              std::to_string(plain.processes_per_node), "--algorithms",
                              join(names, ",")},
                .budget_s = budget_s});
  reply.take_notes(set);
  MeasuredTimes times_us;
  for (const Measurement& row : set.measurements) times_us[row.algorithm] = row.time_us;
  if (times_us.size() < names.size())
    reply.warnings.emplace_back(
        "the budget ended before every candidate was timed; raise --budget");
  return times_us;
}

std::optional<double> time_of(const MeasuredTimes& times_us, const spmv::Candidate& candidate) {
  const auto found = times_us.find(candidate.name());
  return found == times_us.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> gain_of(std::optional<double> plain_us, std::optional<double> best_us) {
  return plain_us && best_us && *best_us > 0 ? std::optional(*plain_us / *best_us) : std::nullopt;
}

Json estimate_to_json(const spmv::Estimate& estimate, const MeasuredTimes& measured) {
  const spmv::Candidate& candidate = estimate.candidate;
  return {{"name", candidate.name()},
          {"processes_per_node", candidate.processes_per_node},
          {"threads", candidate.threads},
          {"split", name_of(candidate.split)},
          {"transfer", name_of(candidate.transfer)},
          {"one_sided", candidate.one_sided},
          {"route", name_of(candidate.route)},
          {"time_us", estimate.time_us},
          {"compute_us", estimate.compute_us},
          {"communication_us", estimate.time_us - estimate.compute_us},
          {"measured_us", or_null(time_of(measured, candidate))},
          {"messages", estimate.messages},
          {"messages_between_nodes", estimate.messages_between_nodes},
          {"bytes", estimate.bytes},
          {"bytes_between_nodes", estimate.bytes_between_nodes},
          {"memory_per_node_bytes", estimate.memory_per_node_bytes}};
}

/// A file is read as a stream, because it may be far larger than any other input.
SparseMatrix read_matrix_option(const Field& field, const Context& context,
                                std::vector<std::string>& assumed) {
  if (field.json().is_string() && context.may_read_files())
    return read_matrix_market(field.text(), assumed);
  Context::Input input = context.input(field);
  std::istringstream text(std::move(input.text));
  return parse_matrix_market(text, input.name, assumed);
}

Reply run_spmv(const Field& options, Context& context) {
  const std::shared_ptr<const Machine> machine = context.machine(options["machine"]);
  const Rank nodes = options["nodes"].count();
  const Rank cores = options["cores_per_node"].count();
  spmv::check_job(nodes, cores);
  Rank top = 8;
  options.read_count("top", top);
  Reply reply;
  const SparseMatrix matrix = read_matrix_option(options["matrix"], context, reply.assumed);
  const spmv::Ranking ranking = spmv::rank_candidates(*machine, matrix, nodes, cores);
  reply.take_notes(ranking);

  const spmv::Candidate plain{nodes, cores};
  const spmv::Estimate& best = ranking.estimates.front();
  std::optional<double> plain_us;
  std::vector<spmv::Estimate> shown;
  std::vector<std::string> names;
  for (const spmv::Estimate& estimate : ranking.estimates) {
    const bool is_plain = estimate.candidate.name() == plain.name();
    if (is_plain) plain_us = estimate.time_us;
    if (!is_plain && std::ssize(shown) >= top) continue;
    shown.push_back(estimate);
    names.push_back(estimate.candidate.name());
  }
  const MeasuredTimes measured = is_set(options, "measure")
                                     ? measure_candidates(options, names, plain, reply)
                                     : MeasuredTimes();
  reply.was_measured = is_set(options, "measure");
  const std::optional<double> gain = gain_of(plain_us, best.time_us);
  const std::optional<double> measured_gain =
      gain_of(time_of(measured, plain), time_of(measured, best.candidate));
  const std::string launch_line = fmt::format(
      "OMP_NUM_THREADS={0} mpirun -np {1} --map-by ppr:{2}:node:PE={0} --bind-to core -x "
      "OMP_NUM_THREADS PROGRAM",
      best.candidate.threads, best.candidate.processes(), best.candidate.processes_per_node);
  reply.json = {{"rows", matrix.rows()},
                {"columns", matrix.columns},
                {"nonzeros", matrix.nonzeros()},
                {"candidates", json_list(ranking.estimates,
                                         [&](const spmv::Estimate& each) {
                                           return estimate_to_json(each, measured);
                                         })},
                {"gain_over_plain_mpi", or_null(gain)},
                {"measured_gain_over_plain_mpi", or_null(measured_gain)},
                {"launch", launch_line}};

  TextTable table({"<processes x threads/split/transfer/sides/route", "time", "compute", "exchange",
                   "measured", "messages", "MB between nodes", "MB a node"});
  for (const spmv::Estimate& each : shown) {
    const std::optional<double> measured_us = time_of(measured, each.candidate);
    table.add({each.candidate.name(), format_time(each.time_us), format_time(each.compute_us),
               format_time(each.time_us - each.compute_us),
               measured_us ? format_time(*measured_us) : "-", std::to_string(each.messages),
               fmt::format("{:.3f}", static_cast<double>(each.bytes_between_nodes) / 1e6),
               fmt::format("{:.1f}", static_cast<double>(each.memory_per_node_bytes) / 1e6)});
  }
  std::string text = fmt::format("{} × {} with {} non-zeros; {} of {} candidates\n{}",
                                 matrix.rows(), matrix.columns, matrix.nonzeros(), shown.size(),
                                 ranking.estimates.size(), table.text());
  if (gain) text += fmt::format("gain over plain MPI ({}): {:.2f}×\n", plain.name(), *gain);
  if (measured_gain) text += fmt::format("measured gain: {:.2f}×\n", *measured_gain);
  reply.text = [whole = text + launch_line + "\n"] { return whole; };
  return reply;
}

}  // namespace

Command spmv_command() {
  using enum Flag::Type;
  Flags launching =
      Flags{{"measure", toggle, "Run them; the launcher must start one rank on each core"},
            {"budget", number, "Seconds for --measure (default 10)"}} +
      launch_flags();
  for (Flag& flag : launching) flag.in_api = false;
  return {"spmv",
          "Choose processes, threads and exchange for a sparse matrix-vector product",
          {"collcast spmv hdr matrix.mtx --nodes 16 --cores-per-node 16",
           "collcast spmv machine.json matrix.mtx --nodes 1 --cores-per-node 2 --measure"},
          Flags{machine_argument(),
                {"matrix", input, "A Matrix Market file", Flag::Use::required_argument},
                {"nodes", integer, "Nodes in the job", Flag::Use::required},
                {"cores_per_node", integer, "Cores to use on each", Flag::Use::required},
                {"top", integer, "Candidates to show and measure, besides plain MPI (default 8)"}} +
              launching,
          run_spmv,
          true};
}

}  // namespace collcast::cli
