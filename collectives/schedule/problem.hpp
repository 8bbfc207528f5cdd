#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/libraries/library.hpp"
#include "models/call.hpp"

namespace collcast {

struct Choice;
struct GpuNode;
/// What a table that the library has loaded says of a collective, rank count and size.
using LoadedRules = std::function<Choice(Collective, Rank, Bytes)>;

constexpr int max_fanout = 1024;

/// A call, with all else that an algorithm needs to make a schedule for it.
struct Problem : Call {
  Bytes segment_bytes = 0;    ///< 0: no segments.
  std::optional<int> fanout;  ///< Chains, radix or leaders; each algorithm has a default.
  Library library;
  std::vector<std::string> phase_algorithms;  ///< For a composition; it has defaults for the rest.
  const LoadedRules* rules = nullptr;         ///< The default follows them, as the library would.
  std::optional<Protocol> protocol;           ///< Unset: the library's own.
  std::shared_ptr<const GpuNode> gpus;        ///< Null unless a GPU library runs on GPUs.

  /// Throws unless the call and its options are possible and within the limits.
  void check() const {
    check_call();
    require_between("segment bytes", segment_bytes, 0, max_bytes);
    require_between("fanout", fanout.value_or(0), 0, max_fanout);
  }
};

/// The problem of a call under `library`, with no options.
inline Problem under(const Library& library, const Call& call = {}) {
  Problem problem{call};
  problem.library = library;
  return problem;
}

}  // namespace collcast
