#pragma once

#include <span>

#include "advice/diagnosis/diagnosis.hpp"
#include "advice/diagnosis/series.hpp"

namespace collcast::diagnosis {

/// Neighbouring samples of one series that are all slow.
struct Stretch {
  const Series* series = nullptr;
  std::span<const Sample> samples;

  [[nodiscard]] const Sample& worst() const;
  /// The sound sample on that side; null at the table's end.
  [[nodiscard]] const Sample* before() const;
  [[nodiscard]] const Sample* after() const;
};

/// All that may bear on a cause.
struct Scene {
  const std::vector<Measurement>& rows;
  const std::vector<Series>& all;
  const DiagnosisOptions& options;
  /// Off for the lesser faults of a long log, where forecasts and searches would take too long.
  bool is_thorough = true;
};

/// Sets the kind, cause, remedy and environment of `fault`, and may add to its evidence.
void find_cause(const Stretch& stretch, const Scene& scene, Fault& fault);

}  // namespace collcast::diagnosis
