#pragma once

#include <map>

#include "collectives/libraries/table_format.hpp"
#include "collectives/tables/table.hpp"

namespace collcast {

struct ExportOptions {
  std::string path = "FILE";  ///< Where the library will find the file.
  std::string machine_name;
  std::optional<Datatype> datatype;  ///< FCA counts elements.
  std::string mpich_tree;            ///< The text of MPICH's own selection tree.
  std::string mpich_device_tree;     ///< The same for its ch4 device, if that was found too.
  bool mpich_has_device = true;      ///< False if it is known to be built without ch4.
  std::string nccl_plugin = "libcollcast-nccl-tuner.so";  ///< Where NCCL will find it.
  bool allows_companions = false;  ///< The caller writes `ExportedTable::companions`.
  /// Components that were seen to take calls before the table can, such as `hcoll`.
  std::vector<std::string> outranked_by;
};

struct ExportedTable {
  std::string text;
  std::map<std::string, std::string> environment;  ///< Makes the library load it.
  std::string activation;                          ///< The same as a shell line.
  std::vector<std::string> notes;  ///< What the format cannot express, and its hazards.
  /// Further files that `environment` names, beside the table: path, then text.
  std::map<std::string, std::string> companions;
  /// Why the table cannot be switched on whole. It is then not switched on at all: `environment` is
  /// empty, and this is among the notes.
  std::string obstacle;
};

ExportedTable export_table(const SelectionTable& table, TableFormat format,
                           const ExportOptions& options = {});

}  // namespace collcast
