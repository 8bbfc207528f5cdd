#pragma once

#include "collectives/forecast/anchoring.hpp"

namespace collcast {

/// One independent reason for a forecast to be out. Forecasts that have the same `key` share it.
struct ErrorSource {
  std::size_t key = 0;
  double deviation = 0;  ///< Of ln(measured / forecast).
};

/// Everything that may put one forecast out, kept so that two forecasts can be compared.
struct ForecastError {
  std::vector<ErrorSource> sources;
  std::optional<Anchoring> anchoring;
  std::shared_ptr<const Anchors> anchors;  ///< Keeps alive what `anchoring` points to.
};

}  // namespace collcast
