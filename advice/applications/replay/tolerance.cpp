#include "advice/applications/replay/tolerance.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace collcast {

ToleratedFactors tolerated_factors(double share, const std::function<double(double)>& slowdown_at) {
  constexpr int most_replays = 8;
  constexpr double precision = 0.03;
  constexpr double longest_stride = 16;
  std::map<double, double> slowdowns = {{1, 0}};
  const auto guess = [&](double wanted) {
    const auto above =
        std::ranges::find_if(slowdowns, [&](const auto& each) { return each.second >= wanted; });
    const auto [low, at_low] = *std::prev(above);
    if (above != slowdowns.end())
      return std::lerp(low, above->first, (wanted - at_low) / (above->second - at_low));
    const double slope = std::max(1e-12, low > 1 ? at_low / (low - 1) : share);
    const double straight = low + (wanted - at_low) / slope;
    return slowdown_at ? std::min(straight, longest_stride * low) : straight;
  };
  ToleratedFactors factors;
  for (std::size_t index = 0; index < factors.size(); ++index) {
    const double wanted = tolerated_slowdowns.at(index);
    double factor = guess(wanted);
    for (int replay = 0; slowdown_at && replay < most_replays && factor <= largest_tolerated_factor;
         ++replay) {
      const double slowdown = slowdowns[factor] = slowdown_at(factor);
      factor = guess(wanted);
      if (std::abs(slowdown - wanted) <= precision * wanted) break;
    }
    if (factor <= largest_tolerated_factor) factors.at(index) = factor;
  }
  return factors;
}

}  // namespace collcast
