#include "cli/output/step_reply.hpp"

#include <fmt/format.h>

#include "cli/output/text_table.hpp"
#include "cli/output/whatif_reply.hpp"

namespace collcast::cli {
namespace {

/// All sizes of one collective in one kind of group, in one step.
struct GroupTimes {
  double calls = 0;
  double time_us = 0;
  double exposed_us = 0;
  double exposed_after_us = 0;
};

std::string describe_groups(const WhatIf& result) {
  using Key = std::tuple<Collective, Rank, Rank, Rank>;
  std::map<Key, GroupTimes> by_group;
  const auto steps = static_cast<double>(result.steps);
  for (const CallOutcome& call : result.calls) {
    const ProfileEntry& entry = call.entry;
    GroupTimes& sum =
        by_group[{entry.collective, entry.ranks, entry.ranks_per_node, entry.groups.value_or(1)}];
    sum.calls += entry.calls.value_or(0) / steps;
    sum.time_us += entry.time_s.value_or(0) * 1e6 / steps;
    sum.exposed_us += call.exposed_s * 1e6 / steps;
    sum.exposed_after_us += call.exposed_after_s * 1e6 / steps;
  }
  std::vector<std::pair<Key, GroupTimes>> rows(by_group.begin(), by_group.end());
  std::ranges::stable_sort(rows, std::greater<>(),
                           [](const auto& row) { return row.second.exposed_after_us; });
  TextTable table(
      {"<in each step", "GPUs", "on a node", "groups", "calls", "time", "exposed", "becomes"});
  for (const auto& [key, sum] : rows) {
    const auto [collective, ranks, ranks_per_node, groups] = key;
    table.add({collective == Collective::pingpong ? "send, recv" : name_of(collective),
               std::to_string(ranks), std::to_string(ranks_per_node), std::to_string(groups),
               fmt::format("{:.4g}", sum.calls), format_time(sum.time_us),
               format_time(sum.exposed_us), format_time(sum.exposed_after_us)});
  }
  return table.text() + "Exposed time is the part that no computing hides.\n";
}

std::string describe_step(const WhatIf& result) {
  std::string text =
      fmt::format("A step takes {} (90%: {} to {}).", format_time(result.run_s * 1e6),
                  format_time(result.run_low_s * 1e6), format_time(result.run_high_s * 1e6));
  if (result.speedup_low != 1 || result.speedup_high != 1)
    text += fmt::format(
        " Without the change it takes {}: a speed-up of {:.3f}× ({:.3f} to {:.3f}).",
        format_time(result.total_s * 1e6), result.speedup, result.speedup_low, result.speedup_high);
  text += "\n" + describe_against(result.against) + "\n" + describe_groups(result);
  if (result.priced_share < 1)
    text += fmt::format("{} of a step is in kernels with no size, which widens the interval.\n",
                        format_percent(1 - result.priced_share));
  TextTable table({"<a further change", "speed-up", "90% from", "to"});
  for (const auto& [what, gain] : result.upgrades)
    table.add({what, fmt::format("{:.3f}×", gain.value), fmt::format("{:.3f}", gain.low),
               fmt::format("{:.3f}", gain.high)});
  return result.upgrades.empty() ? text : text + "\n" + table.text();
}

}  // namespace

Reply step_reply(const WhatIf& result) {
  Reply reply = profile_reply(result);
  reply.text = [result] { return describe_step(result); };
  return reply;
}

}  // namespace collcast::cli
