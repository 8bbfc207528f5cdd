#pragma once

#include <map>

#include "collectives/selection/select.hpp"

namespace collcast {

enum class TableFormat : std::uint8_t {
  openmpi,
  openmpi_v2,
  openmpi_json,
  mpich,
  intel,
  ucc,
  nccl,
  fca,
  csv,
  json,
  markdown
};

template <>
struct Vocabulary<TableFormat> {
  using enum TableFormat;
  static constexpr std::string_view what = "format";
  static constexpr auto spellings =
      std::to_array<Spelling<TableFormat>>({{openmpi, "openmpi"},
                                            {openmpi_v2, "openmpi-v2"},
                                            {openmpi_json, "openmpi-json"},
                                            {mpich, "mpich"},
                                            {intel, "intel"},
                                            {ucc, "ucc"},
                                            {nccl, "nccl"},
                                            {fca, "fca"},
                                            {csv, "csv"},
                                            {json, "json"},
                                            {markdown, "markdown"}});
};

/// Limits `options` to what the format can hold, and to its library's algorithms and collectives.
/// Returns what had to be left out, in words.
std::vector<std::string> restrict_to_format(TableFormat format, SelectOptions& options);

struct ExportOptions {
  std::string path = "FILE";  ///< Where the library will find the file.
  std::string machine_name;
  std::optional<Datatype> datatype;  ///< FCA counts elements.
  std::string mpich_tree;            ///< The text of MPICH's own selection tree.
};

struct ExportedTable {
  std::string text;
  std::map<std::string, std::string> environment;  ///< Makes the library load it.
  std::string activation;                          ///< The same as a shell line.
  std::vector<std::string> notes;  ///< What the format cannot express, and its hazards.
};

ExportedTable export_table(const SelectionTable& table, TableFormat format,
                           const ExportOptions& options = {});

/// `text` as one word of a POSIX shell.
std::string shell_word(const std::string& text);

}  // namespace collcast
