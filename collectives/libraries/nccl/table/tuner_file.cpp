// The file of a tuner plug-in, in the format of NCCL's example. It has a line only for the calls
// that a rule changes. Ours, in probes/tuner/, leaves every other call to NCCL.
#include <fmt/format.h>

#include <limits>
#include <set>

#include "collectives/libraries/nccl/own_model.hpp"
#include "collectives/libraries/nccl/settings.hpp"
#include "collectives/libraries/nccl/table/tuner_reader.hpp"
#include "collectives/tables/format.hpp"

namespace collcast {
namespace nccl {
namespace {

/// The first that loads version 5 of the plug-ins' interface.
constexpr int first_with_tuner = 228;

/// From this size of the whole buffer up. With no kernel, NCCL's own choice stays.
struct TunerRange {
  Bytes from_bytes = 0;
  std::optional<KernelKind> kernel;
};

Problem tuner_problem(const SelectionTable& table, const Block& block,
                      const ExportOptions& options) {
  Problem problem =
      under(table.library,
            {.collective = block.collective,
             .layout = {block.from_ranks, std::min(block.ranks_per_node, block.from_ranks)},
             .datatype = options.datatype.value_or(Datatype::float32)});
  problem.gpus = table.gpus;
  return problem;
}

/// A line must name a protocol, so where the choice has none it gets the one that NCCL would take.
std::optional<KernelKind> changed_kernel(Problem problem, const Choice& choice) {
  if (choice.is_default()) return std::nullopt;
  const std::optional<Pattern> pattern = pattern_of(problem.collective, choice);
  if (!pattern) throw Error("NCCL has no " + name_of(problem.collective) + " " + choice.algorithm);
  const std::optional<KernelKind> usual = own_choice(problem);
  problem.protocol = choice.protocol;
  const KernelKind kernel =
      own_choice(problem, pattern)
          .value_or(KernelKind{*pattern, choice.protocol.value_or(Protocol::simple)});
  return kernel == usual ? std::nullopt : std::optional(kernel);
}

std::vector<TunerRange> ranges_of(Problem problem, const Block& block) {
  std::set<Bytes> starts;
  for (const Rule& rule : block.rules) {
    starts.insert(rule.from_bytes);
    Problem ruled = problem;
    ruled.protocol = rule.choice.protocol;
    for (const Bytes bytes : own_switch_points(ruled, pattern_of(problem.collective, rule.choice)))
      starts.insert(bytes);
  }
  for (const Bytes bytes : own_switch_points(problem)) starts.insert(bytes);
  const Bytes blocks = is_sized_per_block(problem.collective) ? problem.ranks() : 1;
  std::vector<TunerRange> ranges;
  for (const Bytes bytes : starts) {
    const Rule& rule = *(std::ranges::upper_bound(block.rules, bytes, {}, &Rule::from_bytes) - 1);
    problem.count = std::max<Elements>(1, ceil_div(bytes, width_of(problem.datatype)));
    const std::optional<KernelKind> kernel = changed_kernel(problem, rule.choice);
    if (ranges.empty() || ranges.back().kernel != kernel)
      ranges.push_back({bytes * blocks, kernel});
  }
  return ranges;
}

/// Each asks for 0 channels, which leaves their number to NCCL.
std::string tuner_lines(const Problem& problem, const Block& block) {
  const std::vector<TunerRange> ranges = ranges_of(problem, block);
  std::string text;
  for (auto range = ranges.begin(); range != ranges.end(); ++range) {
    if (!range->kernel) continue;
    const Bytes last =
        range + 1 == ranges.end() ? std::numeric_limits<Bytes>::max() : (range + 1)->from_bytes - 1;
    text += fmt::format("{},{},{},{},{},0,{},{}\n", setting_name(problem.collective),
                        range->from_bytes, last, name_of(range->kernel->pattern),
                        name_of(range->kernel->protocol), problem.layout.nodes(), problem.ranks());
  }
  return text;
}

/// The variables that do all that the table does, if there are such. They bind communicators of
/// every size, so they can name only the tree, which runs on them all and for every datatype.
Environment settings_alone(const SelectionTable& table) {
  std::set<Choice> choices;
  for (const Block& block : table.blocks) {
    if (block.collective != Collective::allreduce) continue;
    for (const Rule& rule : block.rules) choices.insert(rule.choice);
  }
  if (changed_collectives(table) != std::vector{Collective::allreduce} || choices.size() != 1 ||
      pattern_of(Collective::allreduce, *choices.begin()) != Pattern::tree ||
      choices.begin()->protocol == Protocol::ll128)
    return {};
  return implementation_of(table.library)
      .forcing_environment(under(table.library), *choices.begin());
}

bool names_collnet(const SelectionTable& table) {
  return std::ranges::any_of(table.blocks, [](const Block& block) {
    return std::ranges::any_of(block.rules, [&](const Rule& rule) {
      const std::optional<Pattern> pattern = pattern_of(block.collective, rule.choice);
      return pattern && uses_collnet(*pattern, {block.from_ranks, block.ranks_per_node});
    });
  });
}

}  // namespace
}  // namespace nccl

ExportedTable write_nccl(const SelectionTable& table, const ExportOptions& options) {
  using namespace nccl;
  std::string lines;
  for (const Block& block : table.blocks)
    lines += tuner_lines(tuner_problem(table, block, options), block);
  ExportedTable result{
      header_comment(table, options) +
      "# For collcast's tuner plug-in. NCCL's example gives one channel to each call with no "
      "line.\n"
      "# collective,min_bytes,max_bytes,algorithm,protocol,channels,nodes,ranks\n" +
      lines};
  if (lines.empty()) {
    result.notes.emplace_back("no change is sure to beat NCCL's own choice, so load nothing");
    return result;
  }
  result.environment = {{"NCCL_TUNER_CONFIG_FILE", options.path},
                        {"NCCL_TUNER_PLUGIN", options.nccl_plugin}};
  result.notes = {
      "every node must see the plug-in at that path. It replaces any tuner that your network "
      "plug-in brings. Do not use NCCL's example plug-in: it crashes or ignores the file before "
      "2.30.3, and since then gives one channel to each call that has no line",
      "a line is for an exact number of nodes and ranks, so list the size of each communicator in "
      "--ranks"};
  if (names_collnet(table)) {
    result.environment[collnet_switch] = "1";
    result.notes.push_back(fmt::format(
        "{} needs a network plug-in with SHARP, and lets NCCL choose it for other calls too; set "
        "alone, with no tuner, it leaves the whole choice to NCCL",
        collnet_switch));
  }
  if (const Environment alone = settings_alone(table); !alone.empty()) {
    result.notes.push_back(
        "one setting serves, without a plug-in, but it binds communicators of every size: " +
        export_line(alone));
  }
  return result;
}

Format formats::nccl_format() {
  using enum Collective;
  return {.library = parse_library("nccl"),
          .expressible = {.offload = true},
          .collectives = {allreduce, reduce, bcast, allgather, reduce_scatter},
          .by_ranks_per_node = true,
          .oldest_version = nccl::first_with_tuner,
          .write = write_nccl,
          .recognises = nccl::is_tuner_file,
          .read = nccl::read_tuner_file};
}

}  // namespace collcast
