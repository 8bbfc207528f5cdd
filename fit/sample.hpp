#pragma once

#include <cmath>
#include <numbers>
#include <vector>

namespace collcast {

/// At most `most` of the items, spread over all of them, and always the same ones.
template <typename Item>
std::vector<Item> sample_of(const std::vector<Item>& items, std::size_t most) {
  if (items.size() <= most) return items;
  // One from each of `most` stretches. Golden-ratio offsets fall in step with no regular grid of
  // sizes and ranks.
  std::vector<Item> sample;
  sample.reserve(most);
  for (std::size_t part = 0; part < most; ++part) {
    const std::size_t begin = part * items.size() / most;
    const std::size_t end = (part + 1) * items.size() / most;
    const double offset = std::fmod(static_cast<double>(part) * std::numbers::phi, 1.0);
    sample.push_back(
        items[begin + static_cast<std::size_t>(offset * static_cast<double>(end - begin))]);
  }
  return sample;
}

}  // namespace collcast
