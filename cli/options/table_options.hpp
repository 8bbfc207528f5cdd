#pragma once

#include "cli/commands/command.hpp"
#include "collectives/tables/rules_file.hpp"

// What `select` and `tune` have in common.
namespace collcast::cli {

Flags table_flags();

/// The search that the flags ask for, before any format restricts it.
SelectOptions read_select_options(const Field& options);

/// Finds the library's built-in table where the format needs it: beside or behind `programs`, such
/// as the probe and its launcher, or else on the library path.
ExportOptions read_export_options(const Field& options, TableFormat format, const Context& context,
                                  const std::string& machine_name,
                                  const std::vector<std::string>& programs = {});

void write_companions(const ExportedTable& table);

/// Writes the table to `path`, after the files that go with it.
void write_table_files(const ExportedTable& table, const std::string& path);

/// The table as the document, with its rules, gain and activation line as the result.
Reply reply_with_table(const SelectionTable& table, const ExportedTable& exported,
                       TableFormat format);

/// The lines that say how to switch the table on; none if it cannot be, or need not be.
std::string describe_activation(const SelectionTable& table, const ExportedTable& exported);

/// What the table assumes, and a line for each word of `--assume` that would admit more.
std::string describe_assumptions(const SelectionTable& table);

}  // namespace collcast::cli
