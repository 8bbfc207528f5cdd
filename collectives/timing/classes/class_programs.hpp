#pragma once

#include "collectives/timing/classes/partition.hpp"
#include "collectives/timing/pricer.hpp"

namespace collcast {

/// A schedule of steps, written once for each class of ranks that do the same.
struct ClassPrograms {
  struct Action {
    enum class Verb : std::uint8_t { send, wait, work };
    Verb verb = Verb::work;
    std::uint32_t step = 0;  ///< Counted over all phases.
    Passage passage;
    Cost work;
    Elements count = 0;
    Elements scratch = 0;
  };

  Partition ranks;
  std::vector<std::vector<Action>> actions;  ///< By class.
  std::vector<std::vector<Rank>> receivers;  ///< By step, and then by sender.
};

/// Nothing unless every phase is a copy, or a few steps of eager messages with one partner at a
/// time, and the steps times the ranks are at most `most_places`.
std::optional<ClassPrograms> write_class_programs(Pricer& pricer, double most_places);

}  // namespace collcast
