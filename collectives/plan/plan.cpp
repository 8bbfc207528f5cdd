#include "collectives/plan/plan.hpp"

namespace collcast {

std::string PlannedCall::name() const {
  return (form == Form::nonblocking ? "i" : "") + name_of(collective) +
         (form == Form::uneven ? "v" : "");
}

const std::vector<PlannedCall>& plannable_calls() {
  static const std::vector<PlannedCall> calls = [] {
    using enum Collective;
    std::vector<PlannedCall> all;
    all.reserve(all_collectives.size());
    for (const Collective collective : all_collectives) all.push_back({collective});
    for (const Collective collective : {alltoall, allgather})
      all.push_back({collective, PlannedCall::Form::uneven});
    for (const Collective collective : {allreduce, reduce, bcast})
      all.push_back({collective, PlannedCall::Form::nonblocking});
    return all;
  }();
  return calls;
}

const PlanRule* Plan::rule_for(PlannedCall call, const Layout& layout, Bytes bytes) const {
  const auto found = std::ranges::find_if(rules, [&](const PlanRule& rule) {
    return rule.covers(call, layout) && rule.bytes.holds(bytes);
  });
  return found == rules.end() ? nullptr : &*found;
}

std::optional<std::string> Plan::objection_to_job(Rank ranks, Rank nodes) const {
  if (job_ranks.holds(ranks) && job_nodes.value_or(nodes) == nodes) return std::nullopt;
  const auto on = [](Rank count) {
    return " on " + std::to_string(count) + (count == 1 ? " node" : " nodes");
  };
  return "this plan was made for a job of " + std::to_string(job_ranks.first) +
         (job_ranks.last == job_ranks.first ? ""
          : job_ranks.last == max_ranks     ? " or more"
                                            : " to " + std::to_string(job_ranks.last)) +
         " ranks" + (job_nodes ? on(*job_nodes) : "") + ", and this job has " +
         std::to_string(ranks) + on(nodes) +
         ". Make a plan for this job, or take \"job\" out of the file";
}

}  // namespace collcast
