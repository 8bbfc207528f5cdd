#pragma once

#include "collectives/forecast/forecaster.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/tables/rules_file.hpp"

// Each library's folder has the writer and the reader of its format.
namespace collcast {

ExportedTable write_openmpi(const SelectionTable& table, TableFormat format,
                            const ExportOptions& options);
ExportedTable write_mpich(const SelectionTable& table, const ExportOptions& options);
ExportedTable write_fca(const SelectionTable& table, const ExportOptions& options);
ExportedTable write_intel(const SelectionTable& table, const ExportOptions& options);
ExportedTable write_ucc(const SelectionTable& table, const ExportOptions& options);
ExportedTable write_nccl(const SelectionTable& table, const ExportOptions& options);
ExportedTable write_plain(const SelectionTable& table, TableFormat format);

RulesFile read_openmpi_classic(std::string_view text, const Library& library);
RulesFile read_openmpi_json(std::string_view text, const std::string& source);
RulesFile read_mpich(std::string_view text, const std::string& source);
RulesFile read_fca(std::string_view text, std::optional<Datatype> datatype);

/// A first line that says where a table came from, without its comment mark.
std::string credit_line(const ExportOptions& options);

/// For which programs the table is right.
std::string premises_sentence(const SelectionTable& table);

/// Both of those, as lines that start with `#`.
std::string header_comment(const SelectionTable& table, const ExportOptions& options);

/// What the table's library calls a choice. Throws if it has no such algorithm.
const LibraryName& library_name(const SelectionTable& table, Collective collective,
                                const Choice& choice);

/// Cuts a table at the given rank counts and sizes, and asks `rule_at` what applies in each cell.
void tabulate(SelectionTable& table, Collective collective, std::vector<Rank> rank_starts,
              const std::function<std::vector<Bytes>(Rank ranks)>& size_starts,
              const std::function<Rule(Rank, Bytes)>& rule_at);

}  // namespace collcast
