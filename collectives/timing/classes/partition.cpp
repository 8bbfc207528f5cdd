#include "collectives/timing/classes/partition.hpp"

#include <numeric>
#include <utility>

namespace collcast {

Partition::Partition(Rank ranks)
    : order_(static_cast<std::size_t>(ranks)),
      place_of_(order_.size()),
      class_of_(order_.size()),
      spans_{{.size = static_cast<std::uint32_t>(ranks)}} {
  std::iota(order_.begin(), order_.end(), 0);
  std::iota(place_of_.begin(), place_of_.end(), 0);
}

void Partition::set_apart(std::span<const Rank> chosen,
                          const std::function<void(Class own, Class former)>& visit) {
  touched_.clear();
  for (const Rank rank : chosen) {
    if (spans_[class_of_[rank]].chosen++ == 0) touched_.push_back(class_of_[rank]);
  }
  const std::size_t known = spans_.size();
  for (const Class former : touched_) {
    Stretch& stretch = spans_[former];
    const bool is_whole = std::exchange(stretch.chosen, 0) == stretch.size;
    stretch.successor = is_whole ? former : static_cast<Class>(spans_.size());
    if (!is_whole) spans_.push_back({.begin = stretch.begin});
  }
  if (spans_.size() > known) {
    for (const Rank rank : chosen) move_to_successor(rank);
  }
  for (const Class former : touched_) visit(spans_[former].successor, former);
}

/// A new class grows at the front of the one that it leaves.
void Partition::move_to_successor(Rank rank) {
  Stretch& former = spans_[class_of_[rank]];
  if (former.successor == class_of_[rank]) return;
  const Rank displaced = order_[former.begin];
  std::swap(order_[place_of_[rank]], order_[former.begin]);
  std::swap(place_of_[rank], place_of_[displaced]);
  ++former.begin;
  --former.size;
  ++spans_[former.successor].size;
  class_of_[rank] = former.successor;
}

}  // namespace collcast
