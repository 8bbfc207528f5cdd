#include <cmath>

#include "collectives/plan/json_value.hpp"
#include "collectives/plan/planned_schedule.hpp"

namespace collcast {
namespace {

/// An object of a plan, which names the line in each complaint.
class PlanObject {
 public:
  PlanObject(const JsonValue& value, const std::string& source) : value_(value), source_(source) {
    if (value.kind != JsonValue::Kind::object) fail(value, "an object in braces should stand here");
  }

  [[noreturn]] void fail(const JsonValue& at, const std::string& cause) const {
    throw InputError({source_, at.line}, (at.key.empty() ? "" : at.key + ": ") + cause);
  }
  [[noreturn]] void fail(const std::string& cause) const { fail(value_, cause); }

  void allow_only(const std::vector<std::string>& keys) const {
    for (const JsonValue& member : value_.items) {
      if (std::ranges::count(keys, member.key) == 0)
        fail(member, unknown_name("field", member.key, keys).what());
      if (std::ranges::count(value_.items, member.key, &JsonValue::key) > 1)
        fail(member, "this field is given twice");
    }
  }
  /// Null if it is absent or null.
  [[nodiscard]] const JsonValue* find(std::string_view key) const {
    const auto found = std::ranges::find(value_.items, key, &JsonValue::key);
    return found == value_.items.end() || found->kind == JsonValue::Kind::null ? nullptr : &*found;
  }

  /// What `parse` makes of a field's text.
  template <typename Parser>
  auto read(std::string_view key, const Parser& parse) const
      -> std::optional<decltype(parse(std::string()))> {
    const JsonValue* const member = find(key);
    if (member == nullptr) return std::nullopt;
    if (member->kind >= JsonValue::Kind::list) fail(*member, "one value should stand here");
    try {
      return parse(member->text);
    } catch (const Error& error) {
      fail(*member, error.what());
    }
  }
  [[nodiscard]] std::optional<std::string> text(std::string_view key) const {
    return read(key, [](const std::string& value) { return value; });
  }
  [[nodiscard]] std::optional<Bytes> bytes(std::string_view key) const {
    return read(key, parse_bytes);
  }
  [[nodiscard]] std::optional<Rank> count(std::string_view key, Rank most = max_ranks) const {
    return read(key, [&](const std::string& value) {
      const double number = to_number(value).value_or(-1);
      if (!(number >= 0 && number <= most) || number != std::floor(number))
        throw Error("this must be a whole number from 0 to " + std::to_string(most));
      return static_cast<Rank>(number);
    });
  }
  [[nodiscard]] RankInterval ranks(const std::string& name) const {
    return ordered(
        RankInterval{count("from_" + name).value_or(0), count("to_" + name).value_or(max_ranks)},
        name);
  }
  [[nodiscard]] auto ordered(const auto& interval, const std::string& name) const
      -> std::decay_t<decltype(interval)> {
    if (interval.first > interval.last) fail("from_" + name + " is above to_" + name);
    return interval;
  }
  [[nodiscard]] std::vector<PlanObject> objects(std::string_view key) const {
    std::vector<PlanObject> list;
    const JsonValue* const member = find(key);
    if (member == nullptr) return list;
    if (member->kind != JsonValue::Kind::list)
      fail(*member, "a list in square brackets should stand here");
    list.reserve(member->items.size());
    for (const JsonValue& item : member->items) list.emplace_back(item, source_);
    return list;
  }

 private:
  const JsonValue& value_;
  const std::string& source_;
};

PlannedCall parse_planned_call(const std::string& name) {
  std::vector<std::string> known;
  for (const PlannedCall call : plannable_calls()) {
    if (name_key(name) == name_key(call.name()) || name_key(name) == name_key("MPI_" + call.name()))
      return call;
    known.push_back(call.name());
  }
  throw unknown_name("collective", name, known);
}

Choice read_planned_choice(const PlanObject& object, PlannedCall call) {
  Choice choice{.segment_bytes = object.bytes("segment_bytes").value_or(0),
                .fanout = object.count("fanout", max_fanout)};
  const std::optional<Choice> resolved = object.read("algorithm", [&](const std::string& name) {
    choice.algorithm = name;
    return planned_choice(call, choice);
  });
  if (!resolved) object.fail("a rule needs an \"algorithm\"");
  return *resolved;
}

PlanRule read_plan_rule(const PlanObject& object) {
  object.allow_only({"collective", "from_ranks", "to_ranks", "from_ranks_per_node",
                     "to_ranks_per_node", "placement", "from_bytes", "to_bytes", "algorithm",
                     "segment_bytes", "fanout", "try", "gain", "evidence"});
  const std::optional<PlannedCall> call = object.read("collective", parse_planned_call);
  if (!call) object.fail("a rule needs a \"collective\"");
  PlanRule rule{.call = *call,
                .ranks = object.ranks("ranks"),
                .ranks_per_node = object.ranks("ranks_per_node"),
                .placement = object.read("placement", parse_named<Placement>),
                .bytes = object.ordered(ByteInterval{object.bytes("from_bytes").value_or(0),
                                                     object.bytes("to_bytes").value_or(max_bytes)},
                                        "bytes"),
                .gain = to_number(object.text("gain").value_or("")),
                .evidence = object.text("evidence").value_or("")};
  if (!call->has_size() && rule.bytes != ByteInterval{})
    object.fail(call->name() +
                " has no size that all ranks know, so its rule must be for every size");
  for (const PlanObject& each : object.objects("try")) {
    each.allow_only({"algorithm", "segment_bytes", "fanout"});
    rule.choices.push_back(read_planned_choice(each, *call));
  }
  if (!rule.choices.empty() &&
      (object.find("algorithm") != nullptr || call->form == PlannedCall::Form::nonblocking))
    object.fail("\"try\" takes the place of \"algorithm\", and is only for blocking calls");
  if (rule.choices.empty()) rule.choices = {read_planned_choice(object, *call)};
  return rule;
}

}  // namespace

Plan parse_plan(std::string_view text, const std::string& source) {
  if (std::ssize(text) > max_plan_bytes)
    throw InputError({source}, "a plan has a limit of " + format_bytes(max_plan_bytes));
  const std::string not_a_plan =
      "this is not a plan; `tune -- PROGRAM` and `select --format plan` write one";
  if (trim(text).empty()) throw InputError({source}, "the file is empty");
  if (text.find('{') == std::string_view::npos || trim(text).starts_with('#'))
    throw InputError({source}, not_a_plan);
  const JsonValue root = parse_json_value(text, source);
  const PlanObject file(root, source);
  if (file.text("format") != plan_format_name) throw InputError({source}, not_a_plan);
  if (const Rank version = file.count("version").value_or(0); version != plan_version)
    file.fail("this plan has version " + std::to_string(version) +
              ", and this collcast reads version " + std::to_string(plan_version));
  file.allow_only({"$schema", "format", "version", "note", "job", "rules"});
  if (file.find("rules") == nullptr) file.fail("a plan needs a list of \"rules\"");
  Plan plan{.note = file.text("note").value_or("")};
  if (const JsonValue* const value = file.find("job")) {
    const PlanObject job(*value, source);
    job.allow_only({"from_ranks", "to_ranks", "nodes"});
    plan.job_ranks = job.ranks("ranks");
    plan.job_nodes = job.count("nodes");
  }
  for (const PlanObject& rule : file.objects("rules")) plan.rules.push_back(read_plan_rule(rule));
  return plan;
}

}  // namespace collcast
