#include <fmt/format.h>

#include "collectives/libraries/ucc/defaults.hpp"
#include "collectives/tables/format.hpp"

namespace collcast {

ExportedTable write_ucc(const SelectionTable& table, const ExportOptions& options) {
  ExportedTable result{
      .text = header_comment(table, options),
      .activation = ". " + shell_word(options.path),
      .notes = {"under Open MPI also give --mca coll_ucc_enable 1 --mca coll_ucc_priority 100"}};
  std::vector<std::string> tokens;
  std::map<std::string, std::vector<std::string>> radix_ranges;
  for (const Block& block : table.blocks) {
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Rule& rule = block.rules[index];
      if (rule.choice.is_default()) continue;
      // A rule's range of bytes excludes its end. Its range of ranks, and a radix's of bytes,
      // include theirs.
      const std::optional<Bytes> last = block.last_bytes(index);
      const auto sizes = [&](Bytes past_end) {
        return fmt::format("{}-{}:host", rule.from_bytes,
                           last ? std::to_string(*last + past_end) : "inf");
      };
      const std::string& name = library_name(table, block.collective, rule.choice).name;
      tokens.push_back(fmt::format("{}:{}:[{}-{}]:@{}", name_of(block.collective), sizes(1),
                                   block.from_ranks, block.to_ranks, name));
      // A rule with no radix runs, and is priced, with the one that UCC picks.
      const auto variable = ucc::radix_variable(block.collective, name);
      if (!variable || !rule.choice.fanout) continue;
      if (block.collective == Collective::allreduce) {
        radix_ranges[*variable].push_back(fmt::format("{}:{}", sizes(0), *rule.choice.fanout));
      } else {
        result.environment[*variable] = std::to_string(*rule.choice.fanout);
      }
      add_once(result.notes,
               "a radix holds for every number of ranks, and except in Allreduce for every size");
    }
  }
  for (const auto& [variable, ranges] : radix_ranges)
    result.environment[variable] = join(ranges, ",") + ",auto";
  if (!tokens.empty()) result.environment["UCC_TL_UCP_TUNE"] = join(tokens, "#");
  for (const auto& [name, value] : result.environment)
    result.text += fmt::format("export {}='{}'\n", name, value);
  return result;
}

Format formats::ucc_format() {
  return {.library = parse_library("ucc"),
          .expressible = {.options = false},
          .collectives = {Collective::allreduce, Collective::reduce},
          .write = write_ucc,
          .recognises = [](std::string_view text) {
            return text.find("export UCC_TL_UCP_") != std::string_view::npos;
          }};
}

}  // namespace collcast
