#include <fmt/core.h>

#include "collectives/selection/formats.hpp"

// The formats that are only written: Intel MPI's and UCC's environment variables, and NCCL's tuner
// file.
namespace collcast {
namespace {

std::string upper_case(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  return text;
}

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
                                 "public; gains are against Open MPI's"}};
  std::map<std::pair<Rank, Rank>, std::map<std::string, std::string>> by_ranks;
  for (const Block& block : table.blocks)
    by_ranks[{block.from_ranks, block.to_ranks}]
            ["I_MPI_ADJUST_" + upper_case(name_of(block.collective))] = intel_rules(table, block);
  const bool is_single = by_ranks.size() == 1;
  result.text = fmt::format("# {}\n", credit_line(options));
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

ExportedTable write_ucc(const SelectionTable& table, const ExportOptions& options) {
  std::vector<std::string> tokens;
  for (const Block& block : table.blocks) {
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Rule& rule = block.rules[index];
      if (rule.choice.is_default()) continue;
      // A range of bytes excludes its end, and one of ranks includes it.
      const std::optional<Bytes> last = block.last_bytes(index);
      tokens.push_back(fmt::format("{}:{}-{}:host:[{}-{}]:@{}", name_of(block.collective),
                                   rule.from_bytes, last ? std::to_string(*last + 1) : "inf",
                                   block.from_ranks, block.to_ranks,
                                   library_name(table, block.collective, rule.choice).name));
    }
  }
  ExportedTable result{
      fmt::format("# {}\n", credit_line(options)),
      {{"UCC_TL_UCP_ALLREDUCE_KN_RADIX", "4"}, {"UCC_TL_UCP_ALLREDUCE_SRA_KN_RADIX", "4"}},
      ". " + shell_word(options.path),
      {"the radix cannot depend on size, and is set to 4, as priced; under Open MPI also give "
       "--mca coll_ucc_enable 1 --mca coll_ucc_priority 100"}};
  if (!tokens.empty()) result.environment["UCC_TL_UCP_TUNE"] = join(tokens, "#");
  for (const auto& [name, value] : result.environment)
    result.text += fmt::format("export {}='{}'\n", name, value);
  return result;
}

ExportedTable write_nccl(const SelectionTable& table, const ExportOptions& options) {
  ExportedTable result{
      fmt::format(
          "# {}\n# collective,min_bytes,max_bytes,algorithm,protocol,channels,nodes,ranks\n",
          credit_line(options)),
      {{"NCCL_TUNER_CONFIG_FILE", options.path}},
      "",
      {"untested in NCCL: the file is for its example tuner plug-in, which you build and name in "
       "NCCL_TUNER_PLUGIN",
       "NCCL's protocols have no model, so every line says simple, which is slower than LL for "
       "short messages",
       "ranks are exact values, not ranges, and the plug-in gives one channel to a call that no "
       "line matches"}};
  for (const Block& block : table.blocks) {
    const std::string collective =
        block.collective == Collective::bcast ? "broadcast" : name_key(name_of(block.collective));
    const Bytes scale = is_sized_per_block(block.collective) ? block.from_ranks : 1;
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Rule& rule = block.rules[index];
      // With too few elements nothing runs as chosen, and the ring is what NCCL always has.
      const std::string algorithm = rule.choice.is_default()
                                        ? "ring"
                                        : library_name(table, block.collective, rule.choice).name;
      result.text +=
          fmt::format("{},{},{},{},simple,0,{},{}\n", collective, rule.from_bytes * scale,
                      (block.last_bytes(index).value_or(max_bytes) + 1) * scale - 1, algorithm,
                      ceil_div(block.from_ranks, block.ranks_per_node), block.from_ranks);
    }
  }
  return result;
}

}  // namespace collcast
