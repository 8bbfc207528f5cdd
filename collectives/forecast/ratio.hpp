#pragma once

#include "collectives/forecast/predict.hpp"

namespace collcast {

/// One time over another. What puts both forecasts out alike cancels, so its interval is narrower
/// than theirs suggest.
struct Ratio {
  double value = 1;
  double deviation = 0;  ///< Of its logarithm.

  /// The ends of its 90% interval.
  [[nodiscard]] double low() const;
  [[nodiscard]] double high() const;
};

/// Of two forecasts on one machine.
Ratio ratio_of(const Forecast& numerator, const Forecast& denominator);

/// Of forecasts on two machines, or on one machine before and after a change.
Ratio ratio_across_machines(const Forecast& numerator, const Forecast& denominator);

}  // namespace collcast
