#pragma once

#include <functional>
#include <span>
#include <vector>

#include "models/units.hpp"

namespace collcast {

/// The ranks, divided into numbered classes. A class can only be split.
class Partition {
 public:
  using Class = std::uint32_t;

  /// All in class 0.
  explicit Partition(Rank ranks);

  [[nodiscard]] std::span<const Rank> members(Class which) const {
    return std::span(order_).subspan(spans_[which].begin, spans_[which].size);
  }

  /// Sets the `chosen`, each listed once, apart from the others. Calls `visit(own, former)` for
  /// each class that they then make up. The two differ if the class is new, and it has the next
  /// number.
  void set_apart(std::span<const Rank> chosen,
                 const std::function<void(Class own, Class former)>& visit);

 private:
  struct Stretch {
    std::uint32_t begin = 0;
    std::uint32_t size = 0;
    std::uint32_t chosen = 0;
    Class successor = 0;  ///< Of its chosen members.
  };

  void move_to_successor(Rank rank);

  std::vector<Rank> order_;  ///< One class after another.
  std::vector<std::uint32_t> place_of_;
  std::vector<Class> class_of_;
  std::vector<Stretch> spans_;
  std::vector<Class> touched_;
};

}  // namespace collcast
