#include "collectives/libraries/openmpi/table/rules.hpp"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "collectives/libraries/openmpi/table/parts.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

/// A later version may have algorithms that we have not heard of.
constexpr Library newest_open_mpi{Family::openmpi, 600};

void check_loaded_block(const Block& block, std::vector<Finding>& findings) {
  for (std::size_t index = 0; index < block.rules.size(); ++index) {
    const Rule& rule = block.rules[index];
    const Algorithm* const known = find_algorithm(block.collective, rule.choice.algorithm);
    if (known == nullptr) continue;
    const Algorithm& entry = *known;
    const auto note = [&](Finding::Kind kind, const std::string& cause) {
      findings.push_back({kind, rule.line, describe_range(block, index) + ": " + cause});
    };
    if (entry.is(Algorithm::two_ranks) && block.to_ranks > 2)
      note(Finding::Kind::illegal, "two_proc aborts the job on any number of ranks but 2");
    const Problem problem = under(newest_open_mpi, {block.collective});
    for (const Premise premise :
         implementation_of({}).premises_of(problem, rule.choice).value_or(Premises{})) {
      findings.push_back({Finding::Kind::hazard, rule.line,
                          fmt::format("{}: {} {}", describe_range(block, index), rule.choice.text(),
                                      premise == Premise::commutative
                                          ? "gives wrong results in a legal program that reduces "
                                            "with a non-commutative operation"
                                          : "gives wrong results, aborts or hangs in a legal "
                                            "program whose ranks pass different datatypes, such as "
                                            "a column and plain doubles"),
                          premise});
    }
    if (entry.name == "sparbit") {
      note(Finding::Kind::hazard,
           "sparbit gives wrong results in a legal program that passes MPI_IN_PLACE");
    }
    if (entry.name == "segmented_ring" && rule.choice.segment_bytes == 0)
      note(Finding::Kind::note, "without a segment size this runs as ring");
    if (index == 1 &&
        (block.collective == Collective::gather || block.collective == Collective::scatter)) {
      note(Finding::Kind::hazard,
           "a rule by size can abort a legal program that passes a send count of 0 where MPI "
           "ignores it, because its ranks then get different algorithms");
    }
    if (index == 0 && block.collective == Collective::allgather && block.rules.size() > 1 &&
        !rule.choice.is_default())
      note(Finding::Kind::note,
           "an in-place call of any size gets this rule, if its send count is 0");
  }
}

/// It is enough that the file lists the collective, even with the default for every call.
void check_send_arguments(RulesFile& file) {
  std::set<Collective> seen;
  for (const Block& block : file.table.blocks) {
    if (!openmpi::is_sized_by_send_arguments(block.collective) || block.rules.empty() ||
        !seen.insert(block.collective).second)
      continue;
    file.findings.push_back(
        {Finding::Kind::hazard, block.rules.front().line,
         name_of(block.collective) +
             ": with rules for it, the library reads send arguments that MPI says are ignored; "
             "that can crash or hang a legal program in which those are unset, or differ between "
             "ranks",
         Premise::same_datatypes});
  }
}

/// The table as the file must have it. A collective that has no rule is left out, since the library
/// reads the arguments of any that is listed. An in-place Allgather usually has a send count of 0,
/// whatever its size, so among rules by size that one is left to the default.
SelectionTable as_loaded(SelectionTable table) {
  const std::vector<Collective> changed = changed_collectives(table);
  std::erase_if(table.blocks, [&](const Block& block) {
    return std::ranges::count(changed, block.collective) == 0;
  });
  for (Block& block : table.blocks) {
    if (block.collective != Collective::allgather || block.rules.size() < 2) continue;
    for (Rule rule : std::exchange(block.rules, {Rule{}})) {
      rule.from_bytes = std::max<Bytes>(1, rule.from_bytes);
      block.append(rule);
    }
  }
  return table;
}

bool limits_requests(Collective collective, const Choice& choice) {
  return collective == Collective::alltoall && choice.algorithm == "linear_sync";
}

template <TableFormat format>
Format rules_format(const Library& library) {
  return {.library = library,
          .expressible = {.sizes_of_gather = false},
          .write = [](const SelectionTable& table, const ExportOptions& options) {
            return write_openmpi(table, format, options);
          }};
}

}  // namespace

Choice openmpi::choice_of(RulesFile& file, Collective collective, const std::string& algorithm,
                          std::int64_t fanout, Bytes segment_bytes, std::size_t line) {
  const Library& library = file.table.library;
  const Algorithm* const entry = find_algorithm(collective, algorithm, newest_open_mpi);
  const LibraryName* const own = entry == nullptr ? nullptr : entry->name_in(newest_open_mpi);
  if (entry != nullptr && entry->name == default_algorithm) return {};
  if (own == nullptr && library.version > newest_open_mpi.version) {
    add_once(file.unknown,
             fmt::format("{} algorithm {} is not in {}, the newest version known here",
                         name_of(collective), algorithm, newest_open_mpi.title()));
    return {"unknown " + algorithm};
  }
  if (own == nullptr || own->since > library.version) {
    const std::string hint =
        own == nullptr
            ? ""
            : fmt::format("; if the file is for {}, where that is {}, say so with --library",
                          Library{library.family, own->since}.text(), entry->name);
    file.findings.push_back(
        {Finding::Kind::illegal, line,
         fmt::format("{} has no {} algorithm {}, so the job aborts at the first call that this "
                     "rule matches{}",
                     library.text(), name_of(collective), algorithm, hint)});
    return {};
  }
  Choice choice{entry->name};
  if (entry->is(Algorithm::segments) && !ignores_segments(library, *entry))
    choice.segment_bytes = std::clamp<Bytes>(segment_bytes, 0, max_bytes);
  if (rule_sets_fanout(library, *entry))
    choice.fanout = static_cast<int>(std::clamp<std::int64_t>(fanout, 0, max_fanout));
  if (entry->name != "chain" && fanout < 2 && rule_sets_fanout(newest_open_mpi, *entry)) {
    file.findings.push_back({choice.fanout ? Finding::Kind::illegal : Finding::Kind::hazard, line,
                             fmt::format("from Open MPI 6.0 {} {} takes its radix from the "
                                         "fan-out, and with {} it loops for ever; write 2 or more",
                                         name_of(collective), entry->name, fanout)});
    choice.fanout.reset();
  }
  return choice;
}

int openmpi::number_of(const SelectionTable& table, Collective collective, const Choice& choice) {
  return choice.is_default() ? 0 : library_name(table, collective, choice).number.value_or(0);
}

// A radix is written even for a version that ignores it, since the file may outlive that version.
int openmpi::fanout_column(Collective collective, const Choice& choice) {
  const Algorithm& entry = *choice.resolved(collective).entry;
  return rule_sets_fanout(newest_open_mpi, entry) ? fanout_in_effect(entry, choice) : 0;
}

int openmpi::requests_column(Collective collective, const Choice& choice) {
  return limits_requests(collective, choice) ? choice.fanout.value_or(0) : 0;
}

Choice openmpi::with_request_limit(Collective collective, Choice choice, std::int64_t requests) {
  if (limits_requests(collective, choice) && requests > 0)
    choice.fanout = static_cast<int>(std::min<std::int64_t>(requests, max_fanout));
  return choice;
}

void openmpi::check_loaded_rules(RulesFile& file, const RulesQuestion& question) {
  for (const Block& block : file.table.blocks) check_loaded_block(block, file.findings);
  check_send_arguments(file);
  const std::vector<Collective> changed = changed_collectives(file.table);
  const auto is_served = [&](Collective each) { return han_serves(file.table.library, each); };
  if (question.job.ppn > 1 && std::ranges::any_of(changed, is_served)) {
    file.unknown.emplace_back(
        "whether the job's settings hand these calls to tuned; if not, han splits them by node, "
        "and "
        "the rules reach only its parts");
  }
  if (question.ranks.empty() && std::ranges::any_of(changed, is_sized_per_block)) {
    file.findings.push_back({Finding::Kind::note, 0,
                             "the file gives the size of all ranks' blocks together; one block is "
                             "shown, for the fewest "
                             "ranks of each range, so name your job with --ranks"});
  }
}

ExportedTable write_openmpi(const SelectionTable& table, TableFormat format,
                            const ExportOptions& options) {
  const bool reads_json = table.library.version >= openmpi::first_with_json;
  ExportedTable result = openmpi::activation_for(table, options);
  if (format == TableFormat::openmpi_json || reads_json) {
    result.text = openmpi::json_text(as_loaded(table));
    if (format != TableFormat::openmpi_json)
      result.notes.emplace_back(
          "the table is in JSON, because Open MPI 6.0 takes a classic file's rank counts as upper "
          "bounds");
    result.notes.emplace_back(
        "this format needs Open MPI 6.0, and has not been tried in it; 4.1 and 5.0 ignore it in "
        "silence");
    return result;
  }
  result.text = openmpi::classic_text(as_loaded(table), format == TableFormat::openmpi_v2, options);
  if (format == TableFormat::openmpi_v2)
    result.notes.emplace_back("Open MPI before 4.1.8 and 5.0.7 ignores this format in silence");
  return result;
}

RulesFile read_openmpi_classic(std::string_view text, const Library& library) {
  return openmpi::read_classic(text, {.job = {.library = library}});
}

RulesFile read_openmpi_json(std::string_view text, const std::string& source) {
  return openmpi::read_json(text, {source});
}

// The library finds a table in any text at all. Its reader tells the two versions apart.
Format formats::openmpi_format() {
  Format format = rules_format<TableFormat::openmpi>({});
  format.recognises = [](std::string_view text) { return opening_of(text) != '{'; };
  format.read = openmpi::read_classic;
  return format;
}

Format formats::openmpi_v2_format() { return rules_format<TableFormat::openmpi_v2>({}); }

Format formats::openmpi_json_format() {
  Format format = rules_format<TableFormat::openmpi_json>(newest_open_mpi);
  format.recognises = [](std::string_view text) {
    return opening_of(text) == '{' && text.find("\"collectives\"") != std::string_view::npos;
  };
  format.read = openmpi::read_json;
  format.oldest_version = openmpi::first_with_json;
  return format;
}

}  // namespace collcast
