#include <fmt/format.h>

#include "collectives/tables/format.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

constexpr const char* offloaded = "innetwork_node";
constexpr std::int64_t open_bound = std::numeric_limits<std::int32_t>::max();
constexpr std::array fca_collectives = {Collective::allreduce, Collective::reduce,
                                        Collective::bcast, Collective::barrier,
                                        Collective::allgather};

/// FCA counts the elements of a reduction, and the bytes of anything else.
Bytes unit_of(Collective collective, Datatype datatype) {
  return is_reduction(collective) ? width_of(datatype) : 1;
}

struct FcaRule {
  std::size_t line = 0;
  std::optional<Collective> collective;  ///< Nothing: all.
  std::map<std::string, std::string> keys;

  [[nodiscard]] std::int64_t bound(const std::string& key) const {
    const double open = key.ends_with("min") ? 0 : open_bound;
    const double value = keys.contains(key) ? to_number(keys.at(key)).value_or(open) : open;
    return static_cast<std::int64_t>(value >= 0 && value <= open_bound ? value : open);
  }
  [[nodiscard]] bool holds(const std::string& prefix, std::int64_t value) const {
    return value >= bound(prefix + "_min") && std::min(value, open_bound) <= bound(prefix + "_max");
  }
};

std::vector<FcaRule> read_sections(std::string_view text, RulesFile& file) {
  std::vector<FcaRule> rules;
  const std::vector<std::string_view> lines = lines_of(text);
  for (std::size_t index = 0; index < lines.size(); ++index) {
    std::string line = lower_case(trim(lines[index].substr(0, lines[index].find_first_of("#;"))));
    std::erase_if(line, [](char letter) { return letter == '"' || letter == '\''; });
    if (line.starts_with('[')) {
      rules.push_back({index + 1});
      for (const std::string_view word : words_of(line, "[]-_ .")) {
        if (const auto collective = find_named<Collective>(word))
          rules.back().collective = collective;
      }
    } else if (const std::vector<std::string> sides = split(line, '=');
               sides.size() == 2 && !rules.empty()) {
      rules.back().keys[sides[0]] = sides[1];
      if (sides[0].starts_with("coll")) rules.back().collective = find_named<Collective>(sides[1]);
      if (sides[0].find("_size_m") != std::string::npos && !to_number(sides[1])) {
        file.findings.push_back(
            {Finding::Kind::malformed, index + 1, sides[0] + " is not a plain number"});
      }
    } else if (!line.empty()) {
      file.findings.push_back({Finding::Kind::malformed, index + 1,
                               "this is neither a [section] nor a key = value inside one"});
    }
  }
  std::erase_if(rules, [](const FcaRule& rule) { return !rule.keys.contains("offload_type"); });
  constexpr std::size_t most_rules = max_audited_rules / 10;
  if (rules.size() > most_rules)
    throw Error(fmt::format("the file has more FCA rules than the limit of {}", most_rules));
  return rules;
}

}  // namespace

ExportedTable write_fca(const SelectionTable& table, const ExportOptions& options) {
  const Datatype datatype = options.datatype.value_or(Datatype::int8);
  ExportedTable result{fmt::format("{}# Untested in FCA.\n# The sizes of reductions are counts "
                                   "of {} elements.\n[rules]\nenable = 1\n",
                                   header_comment(table, options), name_of(datatype)),
                       {{"OMPI_MCA_coll_fca_spec_file", options.path}},
                       "",
                       {"untested: FCA's grammar is not public, so check the section names against "
                        "your fca_mpi_spec.ini",
                        "the rules only turn offload off where the host is faster, and are right "
                        "only for elements of " +
                            format_bytes(width_of(datatype))}};
  int number = 0;
  for (const Block& block : table.blocks) {
    const auto on_host = [&](std::size_t index) {
      return !block.rules[index].choice.algorithm.starts_with("innetwork");
    };
    for (std::size_t first = 0, last = 0; first < block.rules.size(); first = ++last) {
      if (!on_host(first)) continue;
      while (last + 1 < block.rules.size() && on_host(last + 1)) ++last;
      const Bytes unit = unit_of(block.collective, datatype);
      const std::int64_t low = ceil_div(block.rules[first].from_bytes, unit);
      const std::int64_t high =
          std::min(open_bound, block.last_bytes(last).value_or(max_bytes) / unit);
      if (low > high) {
        result.notes.push_back(fmt::format("no rule for {} from {}: the range holds no whole count",
                                           name_of(block.collective),
                                           format_bytes(block.rules[first].from_bytes)));
        continue;
      }
      result.text += fmt::format(
          "\n[rule-{}-{}]\ncomm_size_min = {}\ncomm_size_max = {}\nmsg_size_min = {}\nmsg_size_max "
          "= {}\noffload_type = none\n",
          name_of(block.collective), ++number, block.from_ranks, block.to_ranks, low, high);
    }
  }
  return result;
}

RulesFile read_fca(std::string_view text, std::optional<Datatype> given_datatype) {
  RulesFile file{TableFormat::fca};
  const std::vector<FcaRule> rules = read_sections(text, file);
  const Datatype datatype = given_datatype.value_or(Datatype::float32);
  for (const FcaRule& rule : rules) {
    const std::int64_t low = rule.bound("msg_size_min");
    const std::int64_t high = rule.bound("msg_size_max");
    if (low > high || rule.bound("comm_size_min") > rule.bound("comm_size_max")) {
      file.findings.push_back(
          {Finding::Kind::unreachable, rule.line, "a minimum is above its maximum"});
    } else if (is_reduction(rule.collective.value_or(Collective::allreduce)) &&
               (low > 0 || high < open_bound)) {
      file.findings.push_back({Finding::Kind::hazard, rule.line,
                               fmt::format("for a reduction, sizes {} to {} count elements, not "
                                           "bytes: with {} that is {} to {} bytes",
                                           low, high, name_of(datatype), low * width_of(datatype),
                                           high * width_of(datatype))});
    }
  }
  for (const Collective collective : fca_collectives) {
    std::vector<const FcaRule*> own;
    std::vector<Rank> rank_starts;
    std::vector<Bytes> size_starts;
    const Bytes unit = unit_of(collective, datatype);
    for (const FcaRule& rule : rules) {
      if (rule.collective.value_or(collective) != collective) continue;
      own.push_back(&rule);
      for (const std::int64_t start :
           {rule.bound("comm_size_min"), rule.bound("comm_size_max") + 1})
        rank_starts.push_back(static_cast<Rank>(std::min<std::int64_t>(start, max_ranks + 1)));
      size_starts.insert(size_starts.end(), {rule.bound("msg_size_min") * unit,
                                             (rule.bound("msg_size_max") + 1) * unit});
    }
    tabulate(
        file.table, collective, rank_starts,
        [&](Rank ranks) {
          std::stable_partition(own.begin(), own.end(), [&](const FcaRule* rule) {
            return rule->holds("comm_size", ranks);
          });
          return size_starts;
        },
        [&](Rank ranks, Bytes bytes) {
          const FcaRule* first = nullptr;
          for (const FcaRule* const rule : own) {
            if (!rule->holds("comm_size", ranks)) break;
            if (rule->holds("msg_size", bytes / unit) &&
                (first == nullptr || rule->line < first->line))
              first = rule;
          }
          return Rule{.choice = {first != nullptr && first->keys.at("offload_type") == "none"
                                     ? default_algorithm
                                     : offloaded},
                      .line = first == nullptr ? 0 : first->line};
        });
  }
  return file;
}

Format formats::fca_format() {
  using enum Collective;
  return {
      .library = Library{},
      .expressible = {.options = false, .offload = true},
      .collectives = {allreduce, reduce, bcast, barrier},
      .counts_elements = true,
      .offload_preset = "fca",
      .write = write_fca,
      .recognises =
          [](std::string_view text) {
            return opening_of(text) != '{' &&
                   (lower_case(text).find("offload_type") != std::string::npos ||
                    text.find("[rules]") != std::string_view::npos);
          },
      .read = [](std::string_view text,
                 const RulesQuestion& question) { return read_fca(text, question.job.datatype); }};
}

}  // namespace collcast
