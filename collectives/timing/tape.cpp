#include "collectives/timing/tape.hpp"

namespace collcast {

Clock Tape::extend(const Clock& clock, const Clock& from, const Clock& to, double factor) {
  const double us = factor * (to.us - from.us);
  if (mode_ == Mode::off || us == 0) return {clock.us + us, clock.entry};
  entries_.push_back({clock.entry, stretch_bit | static_cast<std::uint32_t>(stretches_.size()), 1});
  stretches_.push_back({from.entry, to.entry, factor});
  return {clock.us + us, static_cast<std::uint32_t>(entries_.size() - 1)};
}

Cost Tape::multiplied(const Cost& cost, double times) {
  if (mode_ == Mode::off || cost.us == 0) return {cost.us * times, 0};
  terms_.emplace_back(Term(terms_[cost.term].first), terms_[cost.term].second * times);
  return {cost.us * times, static_cast<std::uint32_t>(terms_.size() - 1)};
}

Clock Tape::blend(std::span<const Clock> clocks, std::span<const double> weights) {
  Clock sum;
  for (std::size_t index = 0; index < clocks.size(); ++index)
    sum = extend(sum, {}, clocks[index], weights[index]);
  return sum;
}

std::vector<double> Tape::term_weights(std::vector<double> weights) const {
  std::vector<double> by_term(terms_.size());
  for (std::size_t index = entries_.size() - 1; index > 0; --index) {
    const double weight = weights[index];
    if (weight == 0) continue;
    const Entry& entry = entries_[index];
    weights[entry.previous] += weight;
    if ((entry.term & stretch_bit) == 0) {
      by_term[entry.term] += weight * entry.count;
    } else {
      const Stretch& stretch = stretches_[entry.term & ~stretch_bit];
      weights[stretch.to] += weight * stretch.factor;
      weights[stretch.from] -= weight * stretch.factor;
    }
  }
  return by_term;
}

Timing Tape::summarise(const Clock& slowest, std::span<const Clock> finishes) const {
  const double share = 1.0 / static_cast<double>(finishes.size());
  Timing timing{.slowest_us = slowest.us};
  std::vector<double> weights(entries_.size());
  for (const Clock& finish : finishes) {
    timing.mean_us += share * finish.us;
    weights[finish.entry] += share;
  }
  const std::vector<double> of_mean = term_weights(std::move(weights));
  weights.assign(entries_.size(), 0);
  weights[slowest.entry] = 1;
  const std::vector<double> of_slowest = term_weights(std::move(weights));
  for (std::size_t term = 0; term < terms_.size(); ++term) {
    if (of_slowest[term] != 0 || of_mean[term] != 0) {
      const auto& [what, times] = terms_[term];
      timing.sensitivities.push_back({what, times * of_slowest[term], times * of_mean[term]});
    }
  }
  return timing;
}

void Tape::forget_unused(const std::function<void(const std::function<void(Clock&)>&)>& each_live) {
  if (entries_.size() < crowded_size_) return;
  std::vector<std::uint32_t> places(entries_.size());  // First a mark, then the entry's new index.
  each_live([&](const Clock& clock) { places[clock.entry] = 1; });
  for (std::size_t index = entries_.size() - 1; index > 0; --index) {
    if (places[index] == 0) continue;
    const Entry& entry = entries_[index];
    places[entry.previous] = 1;
    if ((entry.term & stretch_bit) == 0) continue;
    const Stretch& stretch = stretches_[entry.term & ~stretch_bit];
    places[stretch.from] = places[stretch.to] = 1;
  }
  places[0] = 0;
  std::uint32_t kept = 1;
  std::uint32_t kept_stretches = 0;
  for (std::size_t index = 1; index < entries_.size(); ++index) {
    if (places[index] == 0) continue;
    Entry entry = entries_[index];
    entry.previous = places[entry.previous];
    if ((entry.term & stretch_bit) != 0) {
      const Stretch stretch = stretches_[entry.term & ~stretch_bit];
      stretches_[kept_stretches] = {places[stretch.from], places[stretch.to], stretch.factor};
      entry.term = stretch_bit | kept_stretches++;
    }
    entries_[kept] = entry;
    places[index] = kept++;
  }
  entries_.resize(kept);
  stretches_.resize(kept_stretches);
  recent_.fill(0);
  each_live([&](Clock& clock) { clock.entry = places[clock.entry]; });
  crowded_size_ = std::max(crowded_size_, 2 * entries_.size());
}

std::vector<bool> Tape::path_to(const Clock& clock) const {
  std::vector<bool> on_path(entries_.size());
  for (std::uint32_t entry = clock.entry; entry != 0; entry = entries_[entry].previous)
    on_path[entry] = true;
  return on_path;
}

}  // namespace collcast
