#include "probes/logs/caveats.hpp"

#include <fmt/format.h>

#include "collectives/algorithms/catalogue.hpp"

namespace collcast {

void Caveats::contradict(const Measurement& row, const std::string& flag, const std::string& given,
                         const std::string& stated) {
  if (given == stated || by_flag_.contains(flag)) return;
  by_flag_[flag] =
      fmt::format("{}: the file says {}, which contradicts --{} {}; the file is believed",
                  row.source.text(), stated.substr(0, 80), flag, given);
}

void Caveats::check(const Measurement& row) {
  if (row.wrong_results)
    failures_.try_emplace(row.kind, Failure{row.source}).first->second.sizes.insert(row.bytes);
  const ImportOptions& flags = *options_;
  if (!flags.library.empty() && row.library != last_library_) {
    last_library_ = row.library;
    const Library given = recognise_library(flags.library);
    const Library stated = recognise_library(row.library);
    // A flag without a version stands for a usual one, so minor versions are not compared.
    const bool has_version = row.library.find_first_of("0123456789") != std::string::npos;
    if (given.family != stated.family ||
        (has_version && given.version / 100 != stated.version / 100))
      contradict(row, "library", flags.library, row.library);
  }
  const std::optional<Collective> collective = row.collective();
  if (!collective && !flags.level.empty() && !row.level.empty())
    contradict(row, "level", flags.level, row.level);
  if (!collective && !row.ranks_per_node) return;
  if (flags.ranks && row.ranks)
    contradict(row, "ranks", std::to_string(*flags.ranks), std::to_string(*row.ranks));
  if (flags.ranks_per_node && row.ranks_per_node &&
      row.ranks_per_node != std::min(*flags.ranks_per_node, row.ranks.value_or(max_ranks)))
    contradict(row, "ppn", std::to_string(*flags.ranks_per_node),
               std::to_string(*row.ranks_per_node));
  if (flags.placement)
    contradict(row, "placement", name_of(*flags.placement), name_of(row.placement));
  if (!collective) return;
  if (flags.collective)
    contradict(row, "collective", name_of(*flags.collective), name_of(*collective));
  if (flags.datatype && row.datatype)
    contradict(row, "datatype", name_of(*flags.datatype), name_of(*row.datatype));
  if (flags.op && is_reduction(*collective))
    contradict(row, "op", name_of(*flags.op), name_of(row.op));
  if (flags.statistic)
    contradict(row, "statistic", name_of(*flags.statistic), name_of(row.statistic));
  if (!flags.algorithm.empty() && flags.algorithm != row.algorithm) {
    const Algorithm* const given =
        find_algorithm(*collective, flags.algorithm,
                       row.library.empty() ? Library{} : recognise_library(row.library));
    if (given == nullptr || given->name != row.algorithm)
      contradict(row, "algorithm", flags.algorithm, row.algorithm);
  }
}

std::vector<std::string> Caveats::warnings() const {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> warnings;
  for (const auto& [kind, failure] : failures_) {
    std::vector<std::string> sizes;
    for (const Bytes bytes : failure.sizes) {
      if (sizes.size() < most_named) sizes.push_back(format_bytes(bytes));
    }
    if (failure.sizes.size() > most_named)
      sizes.push_back(fmt::format("{} more sizes", failure.sizes.size() - most_named));
    warnings.push_back(fmt::format(
        "{}: {} gave wrong results at {}: the benchmark's validation failed, so mend that first",
        failure.first.text(), kind_name(kind), join(sizes, ", ")));
  }
  for (const auto& [flag, warning] : by_flag_) warnings.push_back(warning);
  return warnings;
}

}  // namespace collcast
