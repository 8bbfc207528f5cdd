#pragma once

#include <array>
#include <cstdint>

#include "models/names.hpp"

// A format's line here names it, and the function `formats::NAME_format()` that describes it.
// clang-format off
#define COLLCAST_TABLE_FORMATS(FORMAT) \
  FORMAT(openmpi, "openmpi") \
  FORMAT(openmpi_v2, "openmpi-v2") \
  FORMAT(openmpi_json, "openmpi-json") \
  FORMAT(mpich, "mpich") \
  FORMAT(intel, "intel") \
  FORMAT(ucc, "ucc") \
  FORMAT(nccl, "nccl") \
  FORMAT(fca, "fca") \
  FORMAT(plan, "plan") \
  FORMAT(csv, "csv") \
  FORMAT(json, "json") \
  FORMAT(markdown, "markdown")
// clang-format on

#define COLLCAST_FORMAT_VALUE(name, spelling) name,
#define COLLCAST_FORMAT_SPELLING(name, spelling) {TableFormat::name, spelling},

namespace collcast {

enum class TableFormat : std::uint8_t { COLLCAST_TABLE_FORMATS(COLLCAST_FORMAT_VALUE) };

template <>
struct Vocabulary<TableFormat> {
  static constexpr std::string_view what = "format";
  static constexpr auto spellings =
      std::to_array<Spelling<TableFormat>>({COLLCAST_TABLE_FORMATS(COLLCAST_FORMAT_SPELLING)});
};

}  // namespace collcast
