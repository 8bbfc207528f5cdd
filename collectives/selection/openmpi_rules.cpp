#include "collectives/selection/openmpi_rules.hpp"

#include <fmt/core.h>

namespace collcast {

Choice openmpi::choice_of(RulesFile& file, Collective collective, const std::string& algorithm,
                          std::int64_t fanout, Bytes segment_bytes, std::size_t line) {
  const Algorithm* const entry = find_algorithm(collective, algorithm, file.table.library);
  if (entry == nullptr ||
      (entry->name != default_algorithm && entry->name_in(file.table.library) == nullptr)) {
    file.findings.push_back(
        {Finding::Kind::illegal, line,
         fmt::format("{} has no {} algorithm {}, so the job aborts at the first call that this "
                     "rule matches",
                     file.table.library.text(), name_of(collective), algorithm)});
    return {};
  }
  return {entry->name,
          entry->is(Algorithm::segments) ? std::clamp<Bytes>(segment_bytes, 0, max_bytes) : 0,
          entry->name == "chain"
              ? std::optional(static_cast<int>(std::clamp<std::int64_t>(fanout, 0, max_fanout)))
              : std::nullopt};
}

int openmpi::number_of(const SelectionTable& table, Collective collective, const Choice& choice) {
  return choice.is_default() ? 0 : library_name(table, collective, choice).number.value_or(0);
}

ExportedTable write_openmpi(const SelectionTable& table, TableFormat format,
                            const ExportOptions& options) {
  ExportedTable result{
      format == TableFormat::openmpi_json
          ? openmpi::json_text(table)
          : openmpi::classic_text(table, format == TableFormat::openmpi_v2, options),
      {{"OMPI_MCA_coll_tuned_use_dynamic_rules", "1"},
       {"OMPI_MCA_coll_tuned_dynamic_rules_filename", options.path},
       {"OMPI_MCA_coll", "^han,hcoll,ucc,adapt,sm"}}};
  result.notes.emplace_back(
      "every node must see the file at that path; Open MPI ignores a file that it cannot read, in "
      "silence");
  if (format == TableFormat::openmpi_v2)
    result.notes.emplace_back("Open MPI before 4.1.8 and 5.0.7 ignores this format in silence");
  if (format == TableFormat::openmpi_json)
    result.notes.emplace_back(
        "this format needs Open MPI 6.0, and has not been tried in it; 4.1 and 5.0 ignore it in "
        "silence");
  return result;
}

}  // namespace collcast
