#pragma once

#include "collectives/timing/run/critical_path.hpp"
#include "collectives/timing/run/instruction.hpp"

namespace collcast {

struct RunTiming {
  CriticalPath path;  ///< To the last rank's finish.
  /// By actor: for how long, added over all other ranks, its computing kept them waiting.
  std::vector<double> delay_us;
  std::int64_t messages = 0;
  std::int64_t unreceived_messages = 0;
  /// Sends that had to be taken as buffered, because the ranks would else wait for each other.
  std::int64_t buffered_sends = 0;
};

/// Runs every rank of `layout` to its end, by the rules that price a single call. Messages of all
/// calls share the ports and links. Throws if the ranks wait for each other for ever.
RunTiming simulate_run(const Physics& physics, Model model, const Layout& layout,
                       RunSource& source);

}  // namespace collcast
