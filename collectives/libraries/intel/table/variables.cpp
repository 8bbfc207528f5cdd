#include <fmt/format.h>

#include "collectives/libraries/picks.hpp"
#include "collectives/tables/format.hpp"

namespace collcast {
namespace {

/// Sizes only, ascending and without gaps: the one form that Intel MPI follows at every boundary.
std::string intel_rules(const SelectionTable& table, const Block& block) {
  constexpr Bytes largest = std::numeric_limits<std::int32_t>::max();
  std::vector<std::string> rules;
  for (std::size_t index = 0;
       index < block.rules.size() && block.rules[index].from_bytes <= largest; ++index) {
    const int number =
        library_name(table, block.collective, block.rules[index].choice).number.value_or(0);
    if (block.collective == Collective::barrier) return std::to_string(number);
    rules.push_back(fmt::format("{}:{}-{}", number, block.rules[index].from_bytes,
                                std::min(largest, block.last_bytes(index).value_or(largest))));
  }
  return join(rules, ";");
}

}  // namespace

ExportedTable write_intel(const SelectionTable& table, const ExportOptions& options) {
  ExportedTable result{.notes = {"Intel MPI ignores sizes in a rule that also names ranks, so the "
                                 "rules hold for every communicator of a job",
                                 "Intel MPI cannot leave a range to its default, which is not "
                                 "public; gains are against an assumed one"}};
  std::map<std::pair<Rank, Rank>, std::map<std::string, std::string>> by_ranks;
  for (const Block& block : table.blocks)
    by_ranks[{block.from_ranks, block.to_ranks}]["I_MPI_ADJUST_" + in_capitals(block.collective)] =
        intel_rules(table, block);
  const bool is_single = by_ranks.size() == 1;
  result.text = header_comment(table, options);
  for (const auto& [ranks, variables] : by_ranks) {
    if (!is_single)
      result.text += fmt::format("if [ \"$NP\" -ge {} ] && [ \"$NP\" -le {} ]; then\n", ranks.first,
                                 ranks.second);
    for (const auto& [name, value] : variables)
      result.text += fmt::format("{}export {}='{}'\n", is_single ? "" : "  ", name, value);
    if (!is_single) result.text += "fi\n";
    if (is_single) result.environment = variables;
  }
  result.activation = (is_single ? "" : "NP=RANKS; ") + (". " + shell_word(options.path));
  return result;
}

Format formats::intel_format() {
  using enum Collective;
  return {.library = parse_library("intel"),
          .expressible = {.options = false, .keeps_default = false},
          .collectives = {allreduce, reduce, bcast, barrier},
          .write = write_intel,
          .recognises = [](std::string_view text) {
            return text.find("export I_MPI_ADJUST_") != std::string_view::npos;
          }};
}

}  // namespace collcast
