#pragma once

#include "cli/command.hpp"
#include "collectives/selection/export.hpp"

// What `select` and `tune` have in common.
namespace collcast::cli {

Flags table_flags();

/// The search that the flags ask for, before any format restricts it.
SelectOptions read_select_options(const Field& options);

/// Finds MPICH's own tree where the format needs it.
ExportOptions read_export_options(const Field& options, TableFormat format, const Context& context,
                                  const std::string& machine_name);

/// The table as the document, with its rules, gain and activation line as the result.
Reply reply_with_table(const SelectionTable& table, TableFormat format,
                       const ExportOptions& options);

}  // namespace collcast::cli
