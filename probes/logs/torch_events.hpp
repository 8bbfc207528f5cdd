#pragma once

#include <functional>
#include <istream>
#include <string>

#include "models/units.hpp"

// The JSON of a PyTorch trace, one event at a time.
namespace collcast {

struct TorchEvent {
  std::string category;
  std::string name;
  double begin_us = 0;
  double length_us = -1;  ///< Negative if it has none.
  double thread = 0;
  std::string collective;
  std::string datatype;
  std::string group_name;
  std::string group_ranks;  ///< Such as `[0, 8, 16]`, and shortened if they are many.
  double group_size = 0;
  double elements_in = -1;
  double elements_out = -1;
};

struct TorchHeading {
  double rank = 0;
  double world_size = 0;
  Rank devices = 0;
};

/// Throws if the text is no JSON, or is cut short.
TorchHeading visit_torch_events(std::istream& stream, const std::string& source,
                                const std::function<void(const TorchEvent&)>& visit);

}  // namespace collcast
