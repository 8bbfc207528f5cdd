#include "models/files/json.hpp"

#include <fmt/format.h>

#include "collectives/libraries/openmpi/table/parts.hpp"

namespace collcast::openmpi {
namespace {

struct JsonRange {
  std::int64_t low = 0;
  std::int64_t high = 0;

  JsonRange(const Field& parent, const std::string& prefix)
      : low(bound(parent, prefix + "_min", 0)),
        high(bound(parent, prefix + "_max", max_bytes * max_ranks)) {}
  [[nodiscard]] bool holds(std::int64_t value) const { return value >= low && value <= high; }

  static std::int64_t bound(const Field& parent, const std::string& key, std::int64_t open) {
    const std::optional<Field> field = parent.find(key);
    return !field || field->json() == "inf"
               ? open
               : static_cast<std::int64_t>(
                     std::min(field->number(0, 1e30), 1.0 * max_bytes * max_ranks));
  }
};

/// The first block that matches applies, then its first rule that does.
void read_json_collective(RulesFile& file, Collective collective, const Field& list,
                          const RulesQuestion& question) {
  struct JsonRule {
    JsonRange ranks;
    JsonRange sizes;
    std::size_t block;
    Choice choice;
    bool is_for_any_layout;
    bool is_used = false;
  };
  std::vector<JsonRule> rules;
  std::vector<std::pair<JsonRange, std::string>> blocks;
  std::vector<Rank> rank_starts;
  for (const Field& block : list.items()) {
    const JsonRange ranks(block, "comm_size");
    std::string spread = "any";
    block.read_text("comm_rank_distribution", spread);
    blocks.emplace_back(ranks, spread);
    for (const std::int64_t start : {ranks.low, ranks.high + 1})
      rank_starts.push_back(static_cast<Rank>(std::min<std::int64_t>(start, max_ranks + 1)));
    for (const Field& rule : block["rules"].items()) {
      const std::string algorithm = rule["alg"].json().is_string()
                                        ? rule["alg"].text()
                                        : std::to_string(rule["alg"].count(0));
      const Choice choice =
          choice_of(file, collective, algorithm, JsonRange::bound(rule, "faninout", 0),
                    JsonRange::bound(rule, "seg_size", 0), 0);
      rules.push_back({ranks, JsonRange(rule, "msg_size"), blocks.size() - 1,
                       with_request_limit(collective, choice, JsonRange::bound(rule, "reqs", 0)),
                       spread == "any"});
    }
    if (rules.size() + blocks.size() > max_audited_rules)
      throw Error(fmt::format("{} has more rules than the limit of {}", name_of(collective),
                              max_audited_rules));
  }
  // Another job may reach what this one's layout passes over.
  const bool by_layout = !std::ranges::all_of(rules, &JsonRule::is_for_any_layout);
  if (by_layout) rank_starts.push_back(std::min(max_ranks, question.job.ppn) + 1);
  std::vector<JsonRule*> active;
  const auto size_starts = [&](Rank ranks) {
    const Rank ppn = question.job.ppn;
    const std::string_view layout = ppn == 1       ? "one-per-node"
                                    : ranks <= ppn ? "single-node"
                                                   : "any";
    const auto block = static_cast<std::size_t>(
        std::ranges::find_if(blocks,
                             [&](const auto& each) {
                               return each.first.holds(ranks) &&
                                      (each.second == "any" || each.second == layout);
                             }) -
        blocks.begin());
    std::vector<Bytes> starts;
    active.clear();
    for (JsonRule& rule : rules) {
      if (rule.block != block) continue;
      active.push_back(&rule);
      starts.insert(starts.end(), {our_bytes(collective, ranks, rule.sizes.low),
                                   our_bytes(collective, ranks, rule.sizes.high + 1)});
    }
    return starts;
  };
  tabulate(file.table, collective, question.with_own_blocks(rank_starts), size_starts,
           [&](Rank ranks, Bytes bytes) {
             for (JsonRule* const rule : active) {
               if (!rule->sizes.holds(library_bytes(collective, ranks, bytes))) continue;
               rule->is_used = true;
               return Rule{.choice = rule->choice};
             }
             return Rule{};
           });
  for (const JsonRule& rule : rules) {
    if (rule.is_used || by_layout || rule.ranks.high < 2) continue;
    file.findings.push_back({Finding::Kind::unreachable, 0,
                             fmt::format("{} from {} ranks and {} bytes: no call reaches this rule",
                                         name_of(collective), rule.ranks.low, rule.sizes.low)});
  }
}

}  // namespace

std::string json_text(const SelectionTable& table) {
  Json collectives = Json::object();
  for (const Block& block : table.blocks) {
    Json rules = Json::array();
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Choice& choice = block.rules[index].choice;
      Json rule = {{"msg_size_min", library_bytes(block.collective, block.from_ranks,
                                                  block.rules[index].from_bytes)},
                   {"msg_size_max", "inf"},
                   {"alg", number_of(table, block.collective, choice)}};
      if (const auto last = block.last_bytes(index))
        rule["msg_size_max"] = library_bytes(block.collective, block.from_ranks, *last + 1) - 1;
      if (const int fanout = fanout_column(block.collective, choice); fanout > 0)
        rule["faninout"] = fanout;
      if (choice.segment_bytes > 0) rule["seg_size"] = choice.segment_bytes;
      if (const int requests = requests_column(block.collective, choice); requests > 0)
        rule["reqs"] = requests;
      rules.push_back(rule);
    }
    collectives[name_of(block.collective)].push_back(
        {{"comm_size_min", block.from_ranks}, {"comm_size_max", block.to_ranks}, {"rules", rules}});
  }
  return to_text({{"rule_file_version", 3},
                  {"module", "tuned"},
                  {"comment", premises_sentence(table)},
                  {"collectives", collectives}});
}

RulesFile read_json(std::string_view text, const RulesQuestion& question) {
  const nlohmann::json json = parse_json(text, question.source);
  RulesFile file{TableFormat::openmpi_json,
                 {question.version_of({Family::openmpi, first_with_json})}};
  if (!question.job.library || file.table.library.version < first_with_json)
    file.findings.push_back(
        {Finding::Kind::hazard, 0, "Open MPI 4.1 and 5.0 ignore a JSON rules file in silence"});
  file.table.library.version = std::max(first_with_json, file.table.library.version);
  try {
    for (const auto& [name, list] : Field(json, "").members_of("collectives")) {
      if (std::ranges::count(collective_names, lower_case(name)) == 0)
        list.fail("the library knows no such collective");
      if (const auto collective = find_named<Collective>(name))
        read_json_collective(file, *collective, list, question);
    }
  } catch (const FieldError& error) {
    file.table.blocks.clear();
    file.findings.push_back(
        {Finding::Kind::malformed, 0,
         std::string(error.what()) + "; the library then ignores the whole file"});
  }
  check_loaded_rules(file, question);
  return file;
}

}  // namespace collcast::openmpi
