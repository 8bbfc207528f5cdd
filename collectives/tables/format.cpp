#include "collectives/tables/format.hpp"

namespace collcast {

Library RulesQuestion::version_of(const Library& usual) const {
  return job.library && job.library->name() == usual.name() ? *job.library : usual;
}

std::vector<Rank> RulesQuestion::with_own_blocks(std::vector<Rank> starts) const {
  for (const Rank count : ranks) starts.insert(starts.end(), {count, count + 1});
  return starts;
}

const Format& format_of(TableFormat format) {
#define COLLCAST_DESCRIBE_FORMAT(name, spelling) formats::name##_format(),
  static const std::array all = {COLLCAST_TABLE_FORMATS(COLLCAST_DESCRIBE_FORMAT)};
  return all.at(static_cast<std::size_t>(format));
}

std::vector<Collective> changed_collectives(const SelectionTable& table) {
  std::vector<Collective> changed;
  for (const Block& block : table.blocks) {
    if (!std::ranges::all_of(block.rules, &Choice::is_default, &Rule::choice) &&
        std::ranges::count(changed, block.collective) == 0)
      changed.push_back(block.collective);
  }
  return changed;
}

bool has_shared_nodes(const SelectionTable& table) {
  return std::ranges::any_of(table.blocks,
                             [](const Block& block) { return block.ranks_per_node > 1; });
}

}  // namespace collcast
