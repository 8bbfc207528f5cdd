#pragma once

#include "collectives/forecast/predict.hpp"
#include "collectives/tables/export.hpp"

namespace collcast {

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

/// Reads an Open MPI, MPICH or FCA file, told apart by content, and checks its rules.
/// `job` gives the library's version, the layout, and the datatype by which counts become bytes.
/// Each of `ranks` gets a block of its own, with the sizes and conditions of exactly that job.
RulesFile read_rules(std::string_view text, const std::string& source, const Request& job = {},
                     const std::vector<Rank>& ranks = {});

/// The ranks and sizes that a rule covers, in words.
std::string describe_range(const Block& block, std::size_t rule);

}  // namespace collcast
