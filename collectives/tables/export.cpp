#include <fmt/format.h>

#include "collectives/tables/format.hpp"
#include "collectives/tables/premises.hpp"
#include "models/files/text_file.hpp"

namespace collcast {

ExportedTable export_table(const SelectionTable& table, TableFormat format,
                           const ExportOptions& options) {
  ExportedTable result = format_of(format).write(table, options);
  if (!result.obstacle.empty()) {
    result.environment.clear();
    result.notes.insert(result.notes.begin(), "no variables are given, because " + result.obstacle);
  }
  if ((format_of(format).library || format == TableFormat::plan) &&
      std::ranges::any_of(changed_collectives(table), is_reduction)) {
    result.notes.emplace_back(sums_change);
  }
  if (result.activation.empty()) result.activation = export_line(result.environment);
  return result;
}

std::string credit_line(const ExportOptions& options) {
  constexpr std::size_t longest_name = 80;
  return "Written by collcast" +
         (options.machine_name.empty()
              ? ""
              : " for " + printable(options.machine_name.substr(0, longest_name)));
}

std::string premises_sentence(const SelectionTable& table) {
  const Premises premises = table.assumed | premises_of_table(table);
  if (premises.empty()) return "Assumes nothing: it is for any legal program";
  return fmt::format("Assumes {}: it is only for programs in which {}", premise_words(premises),
                     describe_premises(premises));
}

std::string header_comment(const SelectionTable& table, const ExportOptions& options) {
  return fmt::format("# {}\n# {}\n", credit_line(options), premises_sentence(table));
}

const LibraryName& library_name(const SelectionTable& table, Collective collective,
                                const Choice& choice) {
  if (const LibraryName* const name =
          require_algorithm(collective, choice.algorithm).name_in(table.library))
    return *name;
  throw Error(fmt::format("{} has no {} algorithm {}", table.library.text(), name_of(collective),
                          choice.algorithm));
}

void tabulate(SelectionTable& table, Collective collective, std::vector<Rank> rank_starts,
              const std::function<std::vector<Bytes>(Rank)>& size_starts,
              const std::function<Rule(Rank, Bytes)>& rule_at) {
  const auto in_order = [](auto starts, auto first) {
    starts.push_back(first);
    std::erase_if(starts, [&](auto start) { return start < first; });
    std::ranges::sort(starts);
    starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
    return starts;
  };
  rank_starts = in_order(std::move(rank_starts), Rank{2});
  for (std::size_t index = 0; index < rank_starts.size() && rank_starts[index] <= max_ranks;
       ++index) {
    Block block{collective, rank_starts[index],
                index + 1 < rank_starts.size() ? std::min(max_ranks, rank_starts[index + 1] - 1)
                                               : max_ranks};
    for (const Bytes bytes : in_order(size_starts(block.from_ranks), Bytes{0})) {
      if (bytes > max_bytes) break;
      Rule rule = rule_at(block.from_ranks, bytes);
      rule.from_bytes = bytes;
      block.append(rule);
    }
    table.blocks.push_back(std::move(block));
  }
}

}  // namespace collcast
