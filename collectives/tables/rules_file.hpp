#pragma once

#include "collectives/forecast/predict.hpp"
#include "collectives/libraries/table_format.hpp"
#include "collectives/tables/table.hpp"

// Writing a table in a library's own format, and reading such a file.
namespace collcast {

struct ExportOptions {
  std::string path = "FILE";  ///< Where the library will find the file.
  std::string machine_name;
  std::optional<Datatype> datatype;  ///< FCA counts elements.
  std::string mpich_tree;            ///< The text of MPICH's own selection tree.
  std::string mpich_device_tree;     ///< The same for its ch4 device, if that was found too.
  bool mpich_has_device = true;      ///< False if it is known to be built without ch4.
  std::string nccl_plugin = "libcollcast-nccl-tuner.so";      ///< Where NCCL will find it.
  std::string preloaded_library = "libcollcast-profiler.so";  ///< The one that carries out a plan.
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

constexpr std::size_t max_audited_rules = 5000;
constexpr Bytes max_rules_file_bytes = 4 * mebibyte;

struct Finding {
  enum class Kind : std::uint8_t { malformed, illegal, unreachable, anomaly, hazard, costly, note };

  Kind kind = Kind::note;
  std::size_t line = 0;  ///< 0 if it has none.
  std::string message;
  std::optional<Premise> unless;  ///< It does no harm in programs of which this holds.

  /// The file does not do what it says, or breaks a job.
  [[nodiscard]] bool is_problem() const { return kind <= Kind::anomaly; }
};

template <>
struct Vocabulary<Finding::Kind> {
  using enum Finding::Kind;
  static constexpr std::string_view what = "finding";
  static constexpr auto spellings =
      std::to_array<Spelling<Finding::Kind>>({{malformed, "malformed"},
                                              {illegal, "illegal"},
                                              {unreachable, "unreachable"},
                                              {anomaly, "anomaly"},
                                              {hazard, "hazard"},
                                              {costly, "costly"},
                                              {note, "note"}});
};

/// What a rules file makes its library select, in our units.
struct RulesFile {
  TableFormat format = TableFormat::openmpi;
  SelectionTable table;
  std::vector<Finding> findings;
  std::vector<std::string> unknown;  ///< What we cannot judge, which need not be wrong.
};

/// Reads an Open MPI, MPICH, NCCL or FCA file, told apart by content, and checks its rules.
/// `job` gives the library's version, the layout, and the datatype by which counts become bytes.
/// Each of `ranks` gets a block of its own, with the sizes and conditions of exactly that job.
RulesFile read_rules(std::string_view text, const std::string& source, const Request& job = {},
                     const std::vector<Rank>& ranks = {});

/// The ranks and sizes that a rule covers, in words.
std::string describe_range(const Block& block, std::size_t rule);

}  // namespace collcast
