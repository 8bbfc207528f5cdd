#pragma once

#include <array>
#include <functional>
#include <optional>

namespace collcast {

constexpr std::array tolerated_slowdowns = {0.01, 0.05, 0.1};
/// Beyond this factor, a run is said not to feel the cost at all.
constexpr double largest_tolerated_factor = 1e4;

/// For each of `tolerated_slowdowns`, the factor on one cost at which the run is that much slower.
using ToleratedFactors = std::array<std::optional<double>, tolerated_slowdowns.size()>;

/// `share` is that cost's part of the critical path. `slowdown_at` replays the run at a factor. If
/// it is empty, the critical path is taken to stay as it is, which can only overstate a factor.
ToleratedFactors tolerated_factors(double share, const std::function<double(double)>& slowdown_at);

}  // namespace collcast
