#pragma once

#include <limits>

#include "collectives/algorithms/choice.hpp"
#include "models/gpu.hpp"

// How our choices are spelt in NCCL's settings.
namespace collcast::nccl {

/// Without it NCCL leaves the network's switches alone, whatever else it is told.
constexpr const char* collnet_switch = "NCCL_COLLNET_ENABLE";

/// Before this version `NCCL_ALGO` and `NCCL_PROTO` bind every collective, and a call that they
/// leave nothing for takes the ring. From it they can name a collective, and such a call fails.
constexpr int first_with_prefixes = 224;

/// As NCCL's settings and its tuner file spell it.
inline std::string setting_name(Collective collective) {
  return collective == Collective::bcast ? "broadcast" : name_key(name_of(collective));
}

/// Nothing for the default, and for an algorithm that NCCL lacks.
inline std::optional<Pattern> pattern_of(const Algorithm& entry) {
  const LibraryName* const own = entry.name_in({Family::nccl, std::numeric_limits<int>::max()});
  if (own == nullptr) return std::nullopt;
  return find_named<Pattern>(own->name).value_or(Pattern::point_to_point);
}

inline std::optional<Pattern> pattern_of(Collective collective, const Choice& choice) {
  const Algorithm* const entry = find_algorithm(collective, choice.algorithm, {Family::nccl});
  return entry == nullptr ? std::nullopt : pattern_of(*entry);
}

/// As `NCCL_ALGO` has it: `collnetdirect`.
inline std::string setting_name(Pattern pattern) { return name_key(name_of(pattern)); }

}  // namespace collcast::nccl
