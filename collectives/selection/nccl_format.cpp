#include <fmt/core.h>

#include "collectives/selection/format.hpp"

namespace collcast {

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

Format formats::nccl_format() {
  using enum Collective;
  return {.library = parse_library("nccl"),
          .expressible = {.options = false, .keeps_default = false},
          .collectives = {allreduce, reduce, bcast, allgather, reduce_scatter},
          .by_ranks_per_node = true,
          .write = write_nccl};
}

}  // namespace collcast
