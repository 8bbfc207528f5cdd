#include "collectives/plan/outcomes.hpp"

#include <bit>
#include <cstring>
#include <map>

namespace collcast {
namespace {

/// It ends the file, and differs between builds that lay the rows out differently.
const std::string& outcomes_mark() {
  static const std::string mark = "collcast outcomes 1/" + std::to_string(sizeof(CallOutcomes));
  return mark;
}

}  // namespace

LikeCalls LikeCalls::of(PlannedCall call, const Layout& layout, Bytes bytes) {
  constexpr int kept_bits = 4;
  const int dropped =
      std::max(0, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(bytes))) - kept_bits);
  return {call, layout.ranks, layout.ranks_per_node, layout.placement, bytes >> dropped << dropped};
}

void CallOutcomes::add(const CallOutcomes& more) {
  count += more.count;
  bytes = {std::min(bytes.first, more.bytes.first), std::max(bytes.last, more.bytes.last)};
  for (std::uint32_t index = 0; index < more.timed && timed < most_times; ++index)
    times_us.at(timed++) = more.times_us.at(index);
}

std::vector<CallOutcomes> merged(std::vector<CallOutcomes> all) {
  std::ranges::stable_sort(all, {}, &CallOutcomes::key);
  std::vector<CallOutcomes> result;
  for (const CallOutcomes& each : all) {
    if (result.empty() || result.back().key() != each.key()) {
      result.push_back(each);
    } else {
      result.back().add(each);
    }
  }
  return result;
}

std::string describe(const CallOutcomes& outcomes, const Plan& plan) {
  if (outcomes.passed_on) return "passed on: " + describe(*outcomes.passed_on);
  const Choice& choice = plan.rules.at(outcomes.rule).choices.at(outcomes.choice);
  return (choice.is_planned ? "served by " : "steered to the library's ") + choice.text();
}

std::string describe_outcomes(const std::vector<CallOutcomes>& all, const Plan& plan) {
  std::map<std::pair<LikeCalls, std::string>, CallOutcomes> ways;
  for (const CallOutcomes& each : all) {
    LikeCalls of_any_size = each.calls;
    of_any_size.from_bytes = 0;
    ways[{of_any_size, describe(each, plan)}].add(each);
  }
  std::string text = ways.empty() ? "The program made no call that a plan can serve.\n" : "";
  for (const auto& [way, sum] : ways) {
    const LikeCalls& calls = way.first;
    text += calls.call.name() + " on " + std::to_string(calls.ranks) + " ranks";
    if (calls.ranks_per_node > 1)
      text += ", " + std::to_string(calls.ranks_per_node) + " to a node";
    if (calls.call.has_size()) text += ", " + format_bytes(sum.bytes.first);
    if (sum.bytes.last > sum.bytes.first) text += " to " + format_bytes(sum.bytes.last);
    text += ": " + std::to_string(sum.count) + (sum.count == 1 ? " call " : " calls ") +
            way.second + "\n";
  }
  return text;
}

std::string outcomes_to_bytes(const std::vector<CallOutcomes>& all) {
  static_assert(std::is_trivially_copyable_v<CallOutcomes>);
  return std::string(reinterpret_cast<const char*>(all.data()), all.size() * sizeof(CallOutcomes)) +
         outcomes_mark();
}

std::optional<std::vector<CallOutcomes>> outcomes_from_bytes(std::string_view bytes) {
  if (!bytes.ends_with(outcomes_mark())) return std::nullopt;
  std::vector<CallOutcomes> all((bytes.size() - outcomes_mark().size()) / sizeof(CallOutcomes));
  bytes.copy(reinterpret_cast<char*>(all.data()), all.size() * sizeof(CallOutcomes));
  return all;
}

}  // namespace collcast
