#include "collectives/timing/miniature/repetition.hpp"

#include <bit>
#include <numeric>

namespace collcast {
namespace {

/// Fewer steps or segments than this do not settle into their pace.
constexpr double shortest_stretch = 16;
constexpr double longest_stretch = 256;
/// So many typical steps or lanes give the mean of all within about 1%.
constexpr double fewest_picks = 48;
constexpr double most_picks = 256;

/// The number of steps after which, from `first` on, the same members talk again.
std::optional<std::int64_t> period_of(const Steps& rule, std::int64_t first) {
  constexpr std::int64_t longest_period = 64;
  const std::int64_t window = std::min(3 * longest_period, rule.steps - 2 * first);
  std::vector<std::array<Rank, 5>> peers;
  for (std::int64_t step = first; step < first + window; ++step) {
    const Stride senders = rule.senders ? rule.senders(step, 0) : Stride{};
    peers.push_back({rule.lanes_in(step), senders.first, senders.stride, rule.move(step, 0, 0).to,
                     rule.move(step, 0, rule.members / 2).to});
  }
  for (std::int64_t period = 1; 3 * period <= window; ++period) {
    if (std::equal(peers.begin() + period, peers.end(), peers.begin())) return period;
  }
  return std::nullopt;
}

Repetition skipping(std::int64_t total, std::int64_t ends, std::int64_t period,
                    std::int64_t stretch) {
  // Two runs must cost less than the whole.
  if (total <= 2 * ends + 3 * stretch) return {};
  const std::int64_t skipped = (total - 2 * ends - 2 * stretch) / period * period;
  return {{.skipped = skipped, .skip_from = ends + stretch},
          stretch,
          1 - static_cast<double>(skipped) / static_cast<double>(total)};
}

Repetition shorten_steps(const Steps& rule, const Tiling& tiling, double room) {
  // A pipeline through a tree takes as many steps as the tree is high to fill, and to drain.
  const std::int64_t ends =
      rule.symmetry ? 1
                    : static_cast<int>(std::bit_width(static_cast<std::uint32_t>(rule.members)));
  const auto picks = static_cast<Rank>(std::clamp(room, fewest_picks, most_picks));
  Repetition result;
  if (static_cast<double>(rule.steps) > 3 * shortest_stretch) {
    if (const std::optional<std::int64_t> period = period_of(rule, ends)) {
      // In a ring, a whole number of nodes must pass.
      const bool crosses_nodes = rule.symmetry && *period <= 2 && rule.members > tiling.count();
      const std::int64_t unit = std::lcm<std::int64_t>(std::lcm<std::int64_t>(2, *period),
                                                       crosses_nodes ? tiling.size() : 1);
      const double wanted =
          std::clamp(room / (rule.symmetry ? 2 : 8), shortest_stretch, longest_stretch);
      result = skipping(rule.steps, ends, *period,
                        ceil_div(static_cast<std::int64_t>(wanted), unit) * unit);
    } else if (rule.symmetry && rule.steps > picks) {
      result = {{.most_steps = picks}, 0, picks / static_cast<double>(rule.steps)};
    }
  }
  if (!rule.lanes || rule.senders || rule.steps == 0) return result;
  result.cut.most_lanes = result.kept < 1 ? static_cast<Rank>(shortest_stretch) : picks;
  double lanes = 0;
  double kept_lanes = 0;
  for (std::int64_t step = 0; step < std::min<std::int64_t>(rule.steps, picks); ++step) {
    lanes += rule.lanes(step);
    kept_lanes += std::min(rule.lanes(step), result.cut.most_lanes);
  }
  result.kept *= kept_lanes / std::max(1.0, lanes);
  return result;
}

}  // namespace

Repetition shorten(const Phase& phase, const Tiling& tiling, double room) {
  if (phase.members() < 2) return {};
  if (const auto* const steps = std::get_if<Steps>(&phase.rule))
    return shorten_steps(*steps, tiling, room);
  const auto* const tree = std::get_if<Tree>(&phase.rule);
  if (tree == nullptr) return {};
  // Two receives are outstanding, so a pace can alternate between two values.
  const auto pairs =
      static_cast<std::int64_t>(std::clamp(room / 2, shortest_stretch, longest_stretch) / 2);
  return skipping(tree->segments_of(tree->payload(tree->shape.top == 0 ? 1 : 0)), 0, 1, 2 * pairs);
}

}  // namespace collcast
