// The file of NCCL's example tuner plug-in. The plug-in gives a call that matches no line one
// channel, and a line cannot say "as usual". So every call gets a line, which names NCCL's own
// choice unless a rule has another, and asks for 0 channels, which leaves their number to NCCL.
#include <fmt/format.h>

#include <limits>
#include <map>
#include <set>

#include "collectives/libraries/nccl/own_model.hpp"
#include "collectives/libraries/nccl/settings.hpp"
#include "collectives/selection/format.hpp"

namespace collcast {
namespace nccl {
namespace {

constexpr std::array tuned_collectives = {Collective::allreduce, Collective::reduce,
                                          Collective::bcast, Collective::allgather,
                                          Collective::reduce_scatter};
constexpr Bytes endless_bytes = std::numeric_limits<Bytes>::max();

std::string tuner_name(Collective collective) {
  return collective == Collective::bcast ? "broadcast" : name_key(name_of(collective));
}

/// From this size of the whole buffer up.
struct TunerRange {
  Bytes from_bytes = 0;
  KernelKind kernel;
};

Problem tuner_problem(const SelectionTable& table, Collective collective, const Block& job,
                      const ExportOptions& options) {
  return {.collective = collective,
          .layout = {job.from_ranks, std::min(job.ranks_per_node, job.from_ranks)},
          .datatype = options.datatype.value_or(Datatype::float32),
          .library = table.library,
          .gpus = table.gpus};
}

/// What the rules leave open is filled in as NCCL would.
std::vector<TunerRange> ranges_of(Problem problem, const Block& block) {
  const Bytes blocks = is_sized_per_block(problem.collective) ? problem.ranks() : 1;
  std::vector<TunerRange> ranges;
  for (std::size_t index = 0; index < block.rules.size(); ++index) {
    const Rule& rule = block.rules[index];
    const std::optional<Pattern> pattern = pattern_of(problem.collective, rule.choice);
    if (!pattern && !rule.choice.is_default())
      throw Error("NCCL has no " + name_of(problem.collective) + " " + rule.choice.algorithm);
    problem.protocol = rule.choice.protocol;
    std::vector<Bytes> starts = {rule.from_bytes};
    for (const Bytes bytes : own_switch_points(problem, pattern)) {
      if (bytes > rule.from_bytes && bytes <= block.last_bytes(index).value_or(max_bytes))
        starts.push_back(bytes);
    }
    for (const Bytes bytes : starts) {
      problem.count = std::max<Elements>(1, ceil_div(bytes, width_of(problem.datatype)));
      const KernelKind kernel =
          own_choice(problem, pattern)
              .value_or(KernelKind{pattern.value_or(Pattern::ring),
                                   problem.protocol.value_or(Protocol::simple)});
      if (ranges.empty() || ranges.back().kernel != kernel)
        ranges.push_back({bytes * blocks, kernel});
    }
  }
  return ranges;
}

/// `job` is the nodes and the ranks; -1 matches any.
std::string tuner_lines(Collective collective, const std::vector<TunerRange>& ranges,
                        const std::string& job) {
  std::string text;
  for (auto range = ranges.begin(); range != ranges.end(); ++range) {
    text += fmt::format("{},{},{},{},{},0,{}\n", tuner_name(collective), range->from_bytes,
                        range + 1 == ranges.end() ? endless_bytes : (range + 1)->from_bytes - 1,
                        name_of(range->kernel.pattern), name_of(range->kernel.protocol), job);
  }
  return text;
}

/// Each job of the table, with its rules or else the default, for every collective.
std::string lines_of_jobs(const SelectionTable& table, const ExportOptions& options) {
  const Block unchanged{.rules = {Rule{}}};
  std::map<std::pair<Rank, Rank>, std::map<Collective, const Block*>> jobs;
  for (const Block& block : table.blocks) {
    const auto nodes = static_cast<Rank>(ceil_div(block.from_ranks, block.ranks_per_node));
    jobs[{block.from_ranks, nodes}].try_emplace(block.collective, &block);
  }
  std::string text;
  const auto add = [&](const auto& job, bool has_rules, const std::string& match) {
    for (const Collective collective : tuned_collectives) {
      const auto own = job.find(collective);
      const Problem problem = tuner_problem(table, collective, *job.begin()->second, options);
      text += tuner_lines(
          collective, ranges_of(problem, has_rules && own != job.end() ? *own->second : unchanged),
          match);
    }
  };
  for (const auto& [size, job] : jobs)
    add(job, true, fmt::format("{},{}", size.second, size.first));
  if (jobs.empty()) return text;
  const GpuNode& node = node_of({.gpus = table.gpus});
  const Block one_node{.from_ranks = node.design.per_node, .ranks_per_node = node.design.per_node};
  text += "# Other communicators within one node: NCCL's choice for a full node.\n";
  add(std::map<Collective, const Block*>{{Collective::allreduce, &one_node}}, false, "1,-1");
  text += "# Other communicators: NCCL's choice for the largest above.\n";
  add(jobs.rbegin()->second, false, "-1,-1");
  return text;
}

/// The one value that `part` has in all of a collective's rules; nothing if they differ.
template <typename Part>
auto common_part(const SelectionTable& table, Collective collective, const Part& part) {
  std::set<decltype(part(Choice{}))> values;
  for (const Block& block : table.blocks) {
    if (block.collective != collective) continue;
    for (const Rule& rule : block.rules) values.insert(part(rule.choice));
  }
  return values.size() == 1 ? std::optional(*values.begin()) : std::nullopt;
}

/// The variables that do all that the table does, if there are such. They name collectives only
/// from version 2.24, and before that a setting would hit the others too.
Environment settings_alone(const SelectionTable& table) {
  constexpr int names_collectives_since = 224;
  if (table.library.version < names_collectives_since) return {};
  std::map<std::string, std::vector<std::string>> lists;
  for (const Collective collective : changed_collectives(table)) {
    const auto choice = common_part(table, collective, [](const Choice& each) { return each; });
    if (!choice) return {};
    const std::string prefix = tuner_name(collective) + ":";
    if (const auto pattern = pattern_of(collective, *choice))
      lists["NCCL_ALGO"].push_back(prefix + setting_name(*pattern));
    if (choice->protocol) lists["NCCL_PROTO"].push_back(prefix + name_of(*choice->protocol));
  }
  Environment settings;
  for (const auto& [name, list] : lists) settings[name] = join(list, ";");
  return settings;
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
  ExportedTable result{fmt::format("# {}\n", credit_line(options))};
  Environment alone = settings_alone(table);
  if (changed_collectives(table).empty()) {
    result.notes.emplace_back(
        "no change is likely to beat NCCL's own choice, so load nothing; the file only spells that "
        "choice out");
  } else {
    result.environment = {{"NCCL_TUNER_CONFIG_FILE", options.path}};
    result.notes = {
        "the file is for NCCL's example tuner plug-in, which you build and name in "
        "NCCL_TUNER_PLUGIN",
        "where it has no rule, the file names what a copy of NCCL's cost model picks; nodes and "
        "ranks are exact values, so list the size of each communicator in --ranks"};
  }
  if (names_collnet(table)) {
    result.environment[collnet_switch] = "1";
    if (!alone.empty()) alone[collnet_switch] = "1";
    result.notes.push_back(fmt::format(
        "{} needs a network plug-in with SHARP, and lets NCCL choose it for other calls too",
        collnet_switch));
  }
  if (const auto forced = alone.find("NCCL_PROTO");
      forced != alone.end() && forced->second.find("ll128") != std::string::npos) {
    result.notes.emplace_back(
        "NCCL_PROTO forces LL128 even where NCCL would turn it off, and there it can corrupt data; "
        "the plug-in does not");
  }
  if (!alone.empty()) {
    result.text += "# The same without a plug-in:\n";
    for (const auto& [name, value] : alone)
      result.text += fmt::format("#   export {}={}\n", name, shell_word(value));
    result.notes.push_back(
        "one setting serves, without a plug-in, but it binds communicators of every size: " +
        export_line(alone));
  }
  result.text += "# collective,min_bytes,max_bytes,algorithm,protocol,channels,nodes,ranks\n" +
                 lines_of_jobs(table, options) +
                 "# The plug-in passes over a line that NCCL rules out, and these it never does.\n";
  for (const Collective collective : tuned_collectives)
    result.text += tuner_lines(collective, {TunerRange{}}, "-1,-1");
  return result;
}

Format formats::nccl_format() {
  return {.library = parse_library("nccl"),
          .expressible = {.offload = true},
          .collectives = {nccl::tuned_collectives.begin(), nccl::tuned_collectives.end()},
          .by_ranks_per_node = true,
          .write = write_nccl};
}

}  // namespace collcast
