#pragma once

#include <map>
#include <string>

#include "models/vocabulary.hpp"

namespace collcast {

/// Variables and their values.
using Environment = std::map<std::string, std::string>;

/// `other` is a library whose algorithms and defaults are not public.
enum class Family : std::uint8_t { openmpi, mpich, intel, ucc, nccl, other };

template <>
struct Vocabulary<Family> {
  static constexpr std::string_view what = "library";
  static constexpr auto spellings = std::to_array<Spelling<Family>>({{Family::openmpi, "openmpi"},
                                                                     {Family::mpich, "mpich"},
                                                                     {Family::intel, "intel"},
                                                                     {Family::ucc, "ucc"},
                                                                     {Family::nccl, "nccl"},
                                                                     {Family::other, "other"},
                                                                     {Family::openmpi, "ompi"},
                                                                     {Family::intel, "intelmpi"},
                                                                     {Family::intel, "impi"},
                                                                     {Family::nccl, "rccl"}});
};

struct Library {
  Family family = Family::openmpi;
  int version = 401;        ///< 100 × major + minor.
  std::string_view vendor;  ///< Which of the `other` libraries, where we can tell.

  bool operator==(const Library&) const = default;
  [[nodiscard]] std::string name() const;   ///< `openmpi`
  [[nodiscard]] std::string text() const;   ///< `openmpi:4.1`
  [[nodiscard]] std::string title() const;  ///< `Open MPI 4.1`
};

/// Every name that `parse_library` takes, without aliases.
std::vector<std::string> library_names();

/// Reads `NAME[:VERSION]`, such as `openmpi:5.0`.
Library parse_library(std::string_view text);

/// The library that a log's free text describes, such as `Open MPI v4.1.6`. Vendors' derivatives
/// are `other`, because they choose differently from their parents.
Library recognise_library(std::string_view description);

}  // namespace collcast
