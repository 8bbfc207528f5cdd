#pragma once

#include "cli/command.hpp"
#include "collectives/selection/export.hpp"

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

/// Writes the table to `path`, after the files that go with it. Returns the paths of them all.
std::vector<std::string> write_table_files(const ExportedTable& table, const std::string& path);

/// The table as the document, with its rules, gain and activation line as the result. Writes the
/// files that go with it.
Reply reply_with_table(const SelectionTable& table, TableFormat format,
                       const ExportOptions& options);

}  // namespace collcast::cli
