#pragma once

#include <array>
#include <cstdint>

#include "models/names.hpp"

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

}  // namespace collcast
