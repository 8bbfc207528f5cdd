#pragma once

#include "models/vocabulary.hpp"

namespace collcast::probe {

/// Calls `action` with a zero of the datatype's C++ type.
template <typename Action>
void with_element_type(Datatype datatype, const Action& action) {
  switch (datatype) {
    case Datatype::int8:
      return action(std::int8_t{});
    case Datatype::int16:
      return action(std::int16_t{});
    case Datatype::int32:
      return action(std::int32_t{});
    case Datatype::int64:
      return action(std::int64_t{});
    case Datatype::float32:
      return action(float{});
    default:
      return action(double{});
  }
}

}  // namespace collcast::probe
