#include "collectives/tables/plan_file.hpp"

#include "collectives/tables/format.hpp"

namespace collcast {
namespace {

Json planned_choice_to_json(const Choice& choice) {
  Json json = {{"algorithm", choice.name()}};
  if (choice.segment_bytes > 0) json["segment_bytes"] = choice.segment_bytes;
  if (choice.fanout) json["fanout"] = *choice.fanout;
  return json;
}

/// An end that sets no limit is left out.
template <typename Number, Number largest>
void add_interval(Json& json, const std::string& name, const Interval<Number, largest>& interval) {
  if (interval.first > 0) json["from_" + name] = interval.first;
  if (interval.last < largest) json["to_" + name] = interval.last;
}

Plan plan_of(const SelectionTable& table) {
  Plan plan;
  if (table.blocks.empty()) return plan;
  plan.job_ranks = {std::ranges::min(table.blocks, {}, &Block::from_ranks).from_ranks,
                    std::ranges::max(table.blocks, {}, &Block::to_ranks).to_ranks};
  for (const Block& block : table.blocks) {
    const Rank per_node = block.ranks_per_node;
    const bool spans_shared_nodes = per_node > 1 && block.from_ranks > per_node;
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Rule& rule = block.rules[index];
      if (rule.choice.is_default()) continue;
      plan.rules.push_back(
          {.call = {block.collective, block.is_nonblocking ? PlannedCall::Form::nonblocking
                                                           : PlannedCall::Form::blocking},
           .ranks = {block.from_ranks, block.to_ranks},
           .ranks_per_node = {std::min(per_node, block.from_ranks), per_node},
           .placement = spans_shared_nodes ? std::optional(table.placement) : std::nullopt,
           .bytes = {rule.from_bytes, block.last_bytes(index).value_or(max_bytes)},
           .choices = {rule.choice},
           .gain = rule.gain,
           .evidence = "forecast: " + rule.evidence});
    }
  }
  return plan;
}

}  // namespace

Json plan_rules_to_json(const Plan& plan) {
  return json_list(plan.rules, [](const PlanRule& rule) {
    Json json = {{"collective", rule.call.name()}};
    add_interval(json, "ranks", rule.ranks);
    add_interval(json, "ranks_per_node", rule.ranks_per_node);
    if (rule.placement) json["placement"] = name_of(*rule.placement);
    add_interval(json, "bytes", rule.bytes);
    json.update(rule.choices.size() == 1
                    ? planned_choice_to_json(rule.choices[0])
                    : Json{{"try", json_list(rule.choices, planned_choice_to_json)}});
    if (rule.gain) json["gain"] = std::round(*rule.gain * 100) / 100;
    if (!rule.evidence.empty()) json["evidence"] = rule.evidence;
    return json;
  });
}

ExportedTable export_plan(const Plan& plan, const ExportOptions& options) {
  Json job = Json::object();
  add_interval(job, "ranks", plan.job_ranks);
  if (plan.job_nodes) job["nodes"] = *plan.job_nodes;
  const Json head = {{"format", plan_format_name},
                     {"version", plan_version},
                     {"note", credit_line(options) + (plan.note.empty() ? "" : ". " + plan.note)},
                     {"job", job}};
  const auto on_one_line = [](const Json& json) { return std::string(trim(to_text(json, -1))); };
  std::string text = "{\n";
  for (const auto& [key, value] : head.items())
    text += "  \"" + key + "\": " + on_one_line(value) + ",\n";
  std::vector<std::string> lines;
  for (const Json& rule : plan_rules_to_json(plan)) lines.push_back("\n    " + on_one_line(rule));
  ExportedTable exported{
      text + "  \"rules\": [" + join(lines, ",") + "\n  ]\n}\n",
      {{"LD_PRELOAD", options.preloaded_library}, {plan_variable, options.path}}};
  exported.activation = export_line(exported.environment);
  return exported;
}

bool claims_to_be_plan(std::string_view text) {
  return text.find(std::string("\"") + plan_format_name) != std::string_view::npos;
}

Format formats::plan_format() {
  return {
      .expressible = {.any_algorithm = true, .is_plan = true},
      .by_ranks_per_node = true,
      .write = [](const SelectionTable& table,
                  const ExportOptions& options) { return export_plan(plan_of(table), options); },
      .recognises = claims_to_be_plan};
}

}  // namespace collcast
