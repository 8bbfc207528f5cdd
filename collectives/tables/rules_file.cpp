#include <fmt/format.h>

#include "collectives/tables/format.hpp"

namespace collcast {

std::string describe_range(const Block& block, std::size_t rule) {
  const Rank first = std::max(2, block.from_ranks);
  const std::string ranks = block.to_ranks == max_ranks ? fmt::format("{} or more", first)
                            : block.to_ranks <= first
                                ? std::to_string(block.to_ranks)
                                : fmt::format("{} to {}", first, block.to_ranks);
  const Bytes from = block.rules[rule].from_bytes;
  const std::optional<Bytes> last = block.last_bytes(rule);
  const std::string sizes =
      last        ? fmt::format("{} to below {}", format_bytes(from), format_bytes(*last + 1))
      : from == 0 ? "any size"
                  : "from " + format_bytes(from);
  return fmt::format("{} on {} ranks, {}", name_of(block.collective), ranks, sizes);
}

RulesFile read_rules(std::string_view text, const std::string& source, const Request& job,
                     const std::vector<Rank>& ranks) {
  std::optional<TableFormat> found;
  for (const auto& spelling : Vocabulary<TableFormat>::spellings) {
    const Format& format = format_of(spelling.value);
    if (format.recognises != nullptr && format.recognises(text)) found = spelling.value;
  }
  if (!found)
    throw InputError({source}, "this JSON is neither Open MPI's rules nor MPICH's selection tree");
  if (found == TableFormat::plan)
    throw InputError({source},
                     "this is a plan, and not a library's table; `whatif --rules` forecasts its "
                     "gain, and `run --report` says what it serves");
  if (format_of(*found).read == nullptr)
    throw InputError({source},
                     "tables in the " + name_of(*found) + " format are written, but not read");
  return format_of(*found).read(text, {source, job, ranks});
}

}  // namespace collcast
