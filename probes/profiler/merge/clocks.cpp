#include "probes/profiler/merge/clocks.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "models/statistics.hpp"

namespace collcast::profiler {
namespace {

using Sighting = ClockOffset::Sighting;

double median_of(std::span<const Sighting> sightings, double Sighting::*part) {
  std::vector<double> values;
  for (const Sighting& each : sightings) values.push_back(each.*part);
  return median(values);
}

}  // namespace

ClockOffset::ClockOffset(std::vector<Sighting> sightings) : knots_(std::move(sightings)) {
  // Over less, the scatter of the sightings is larger than a crystal's drift.
  constexpr double least_drift_span_s = 0.5;
  constexpr std::size_t neighbours = 3;
  std::ranges::sort(knots_, {}, &Sighting::own_s);
  const std::size_t third = (knots_.size() + 2) / 3;
  const auto rise = [&](double Sighting::*part) {
    return median_of(std::span(knots_).last(third), part) -
           median_of(std::span(knots_).first(third), part);
  };
  if (rise(&Sighting::own_s) >= least_drift_span_s)
    drift_ = rise(&Sighting::offset_s) / rise(&Sighting::own_s);
  for (Sighting& knot : knots_) knot.offset_s -= on_line(knot.own_s);
  const std::vector<Sighting> raw = knots_;
  for (std::size_t index = 0; index < raw.size(); ++index) {
    const std::size_t first = index - std::min(index, neighbours);
    const std::size_t end = std::min(raw.size(), index + neighbours + 1);
    knots_[index].offset_s =
        median_of(std::span(raw).subspan(first, end - first), &Sighting::offset_s);
  }
}

double ClockOffset::common_s(double own_s) const {
  const auto after = std::ranges::upper_bound(knots_, own_s, {}, &Sighting::own_s);
  const Sighting& early = after == knots_.begin() ? *after : *(after - 1);
  const Sighting& late = after == knots_.end() ? early : *after;
  const double share = &late == &early ? 0 : (own_s - early.own_s) / (late.own_s - early.own_s);
  return own_s + on_line(own_s) + std::lerp(early.offset_s, late.offset_s, share);
}

}  // namespace collcast::profiler
