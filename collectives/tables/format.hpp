#pragma once

#include <filesystem>

#include "collectives/tables/formats.hpp"

namespace collcast {

/// What `audit` is asked of a rules file.
struct RulesQuestion {
  std::string source;
  Request job;              ///< Its library, layout, datatype and operation.
  std::vector<Rank> ranks;  ///< Each of these gets a block of its own, which is exact.

  /// The job's library, if that is a version of `usual`.
  [[nodiscard]] Library version_of(const Library& usual) const;
  /// `starts` with those that set each of `ranks` apart.
  [[nodiscard]] std::vector<Rank> with_own_blocks(std::vector<Rank> starts) const;
};

/// Everything that we know of one kind of table.
struct Format {
  std::optional<Library> library;  ///< Nothing for the formats that people read.
  Expressible expressible;
  std::vector<Collective> collectives;  ///< Empty: all.
  bool by_ranks_per_node = false;
  int oldest_version = 0;           ///< Of its library, that can load it.
  bool counts_elements = false;     ///< The sizes of reductions are not in bytes.
  std::string_view offload_preset;  ///< The switches that it is for, if a machine has none.

  ExportedTable (*write)(const SelectionTable&, const ExportOptions&) = nullptr;
  /// Of several formats that recognise a text, the last in `TableFormat` is taken.
  bool (*recognises)(std::string_view text) = nullptr;
  RulesFile (*read)(std::string_view text, const RulesQuestion&) = nullptr;

  /// For a table that replaces the library's own: copies that from `file`, if it is in there.
  bool (*take_built_in)(const std::filesystem::path& file, ExportOptions&) = nullptr;
  std::vector<std::string_view> library_files;  ///< The names of the files that may have it.
};

const Format& format_of(TableFormat format);

namespace formats {
#define COLLCAST_DECLARE_FORMAT(name, spelling) Format name##_format();
COLLCAST_TABLE_FORMATS(COLLCAST_DECLARE_FORMAT)
}  // namespace formats

/// The collectives for which the table names anything but the default.
std::vector<Collective> changed_collectives(const SelectionTable& table);

/// Whether it is for a job with several ranks on a node.
bool has_shared_nodes(const SelectionTable& table);

constexpr const char* sums_change =
    "another algorithm adds in another order, so floating-point sums will change in their last "
    "bits; --same-sums leaves reductions alone";

/// The `obstacle` of a table whose caller cannot write its companions.
constexpr const char* needs_companion =
    "the table needs a second file, which takes its calls from the part of the library that splits "
    "them by node; give -o FILE (in the API, path), and both are written";

}  // namespace collcast
