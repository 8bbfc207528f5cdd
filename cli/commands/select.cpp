#include <fmt/format.h>

#include "cli/options/options.hpp"
#include "cli/options/table_options.hpp"
#include "cli/output/text_table.hpp"
#include "collectives/tables/format.hpp"
#include "data/presets.hpp"

namespace collcast::cli {
namespace {

/// The API does at most this many ranks, summed over a table's blocks, for one request.
constexpr double most_api_table_work = 1 << 18;

/// Defaults depend on the version, so a table is for the one that was measured, if it reads the
/// format.
std::optional<Library> measured_library_for(const Machine& machine, TableFormat format) {
  const std::optional<Library>& oldest = format_of(format).library;
  const Library own = library_of(machine);
  if (machine.library.empty() || !oldest || oldest->name() != own.name()) return std::nullopt;
  const bool reads_it =
      implementation_of(own).table_format(own) == format || own.version >= oldest->version;
  return reads_it ? std::optional(own) : std::nullopt;
}

std::string command_that_times(const Bet& bet, const SelectionTable& table) {
  const std::string launcher = fmt::format("--launcher \"srun -n {} --ntasks-per-node {}\"",
                                           bet.ranks, std::min(bet.ranks, bet.ranks_per_node));
  if (table.gpus)
    return fmt::format("NCCL_ALGO={} nccl-tests on {} GPUs, and fit its log too",
                       bet.best.choice.algorithm, bet.ranks);
  return fmt::format("collcast probe {} --collectives {} --bytes {}:{} -o timings.json", launcher,
                     name_of(bet.collective), bet.first_bytes, bet.last_bytes);
}

Json bets_to_json(const SelectionTable& table) {
  return json_list(table.worth_timing, [&](const Bet& bet) {
    return Json{{"collective", name_of(bet.collective)},
                {"ranks", bet.ranks},
                {"ranks_per_node", bet.ranks_per_node},
                {"from_bytes", bet.first_bytes},
                {"to_bytes", bet.last_bytes},
                {"algorithm", bet.best.choice.name()},
                {"gain", bet.best.gain},
                {"gain_low", bet.best.gain_low},
                {"gain_high", bet.best.gain_high},
                {"command", command_that_times(bet, table)}};
  });
}

std::string describe_bets(const SelectionTable& table) {
  constexpr std::size_t most_shown = 3;
  const std::vector<Bet>& bets = table.worth_timing;
  if (bets.empty()) return "";
  std::string text = fmt::format(
      "In {} more {} another algorithm may win, but not surely enough for a rule. To find out, "
      "time {} and fit again:\n",
      bets.size(), bets.size() == 1 ? "range" : "ranges",
      bets.size() > most_shown ? "the best"
      : bets.size() == 1       ? "it"
                               : "them");
  for (const Bet& bet : std::span(bets).first(std::min(most_shown, bets.size()))) {
    text += fmt::format("  {} on {} ranks: {} may gain {:.2f}× ({:.2f} to {:.2f})\n    {}\n",
                        name_of(bet.collective), bet.ranks, bet.best.choice.text(), bet.best.gain,
                        bet.best.gain_low, bet.best.gain_high, command_that_times(bet, table));
  }
  return text;
}

Reply run_select(const Field& options, Context& context) {
  Machine machine = *read_machine_option(options, context);
  TableFormat format = TableFormat::markdown;
  options.read_named("format", format);
  SelectOptions selection = read_select_options(options);
  selection.timed_only = is_set(options, "timed_only");
  if (!options.find("ranks"))
    selection.ranks = {2,  3,  4,   6,   8,   12,  16,  24,  32,  48,
                       64, 96, 128, 192, 256, 384, 512, 768, 1024};
  if (!selection.job.library) selection.job.library = measured_library_for(machine, format);
  std::vector<std::string> notes = restrict_to_format(format, selection);
  double work = 0;
  for (const Rank ranks : selection.ranks)
    work +=
        ranks * static_cast<double>(selection.collectives.size() * selection.ranks_per_node.size());
  if (context.is_api() && work > most_api_table_work)
    throw FieldError(
        "", "ranks",
        fmt::format("ranks × collectives × ppn is above the API's limit of {} for one request",
                    most_api_table_work));
  const std::string switches(format_of(format).offload_preset);
  const bool lacks_offload = !switches.empty() && !machine.in_network;
  if (lacks_offload) add_in_network_preset(machine, switches);
  const ExportOptions exporting = read_export_options(options, format, context, machine.name);

  const SelectionTable table = select(machine, selection);
  const ExportedTable exported = export_table(table, format, exporting);
  if (options.find("output")) write_companions(exported);
  Reply reply = reply_with_table(table, exported, format);
  reply.json["worth_timing"] = bets_to_json(table);
  reply.text = [table, exported, rules = reply.json["rules"].size()] {
    return fmt::format(
               "{} rules for {}. Expected gain over the default: {:.2f}×, as a geometric mean over "
               "the sizes searched.\n",
               rules, table.library.text(), table.gain) +
           describe_assumptions(table) + describe_activation(table, exported) +
           describe_bets(table);
  };
  reply.warnings.insert(reply.warnings.end(), notes.begin(), notes.end());
  if (lacks_offload)
    reply.assumed.emplace_back("in_network: the " + switches +
                               " preset, because the machine has no offload of its own");
  Request largest = selection.job;
  if (std::ranges::count(selection.collectives, largest.collective) == 0 &&
      !selection.collectives.empty())
    largest.collective = selection.collectives.front();
  largest.ranks = std::ranges::max(selection.ranks);
  largest.ppn = std::ranges::max(selection.ranks_per_node);
  largest.bytes = selection.largest_bytes / 8 * 8;
  largest.algorithm = default_algorithm;
  reply.take_notes(predict(machine, largest));
  return reply;
}

}  // namespace

Command select_command() {
  return {"select",
          "Write a plan, or a table for an MPI library, that names the fastest algorithms",
          {"collcast select machine.json --format openmpi --ranks 4,8,16 --ppn 1 -o rules.conf",
           "collcast select hdr --collectives allreduce --ranks 64 --format markdown"},
          Flags{machine_argument(),
                model_flag(),
                groups_flag(),
                {"timed_only", Flag::Type::toggle,
                 "Name only algorithms that were timed on this machine"},
                {"path", Flag::Type::text,
                 "Without -o: where you will save the table. The variables name that path, and a "
                 "reply in JSON has the text of any second file"}} +
              table_flags() + topology_flags(),
          run_select,
          true};
}

}  // namespace collcast::cli
