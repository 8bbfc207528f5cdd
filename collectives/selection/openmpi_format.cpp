#include <fmt/core.h>

#include <cstdlib>

#include "collectives/selection/formats.hpp"
#include "models/files/json.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

constexpr std::string_view version_2_line = "rule-file-version-2";

/// By the numbers that a classic file uses.
constexpr std::array collective_names = {"allgather",      "allgatherv",
                                         "allreduce",      "alltoall",
                                         "alltoallv",      "alltoallw",
                                         "barrier",        "bcast",
                                         "exscan",         "gather",
                                         "gatherv",        "reduce",
                                         "reduce_scatter", "reduce_scatter_block",
                                         "scan",           "scatter",
                                         "scatterv"};
constexpr std::int64_t collective_ids = 22;

std::ptrdiff_t id_of(Collective collective) {
  return std::ranges::find(collective_names, name_of(collective)) - collective_names.begin();
}

/// Open MPI compares the size of all the blocks together.
Bytes library_bytes(Collective collective, Rank ranks, Bytes bytes) {
  return is_sized_per_block(collective) ? bytes * ranks : bytes;
}
Bytes our_bytes(Collective collective, Rank ranks, Bytes bytes) {
  return is_sized_per_block(collective) ? ceil_div(bytes, ranks) : bytes;
}

/// Each collective's blocks, with the default filling every gap: the library would stretch a
/// neighbour over it.
std::map<Collective, std::vector<Block>> gapless_blocks(const SelectionTable& table) {
  std::map<Collective, std::vector<Block>> result;
  const auto fill_up_to = [](std::vector<Block>& blocks, Collective collective, Rank next) {
    const Rank first = blocks.empty() ? 1 : blocks.back().to_ranks + 1;
    if (first < next) blocks.push_back({collective, first, next - 1, 1, {Rule{}}});
  };
  for (const Block& block : table.blocks) {
    fill_up_to(result[block.collective], block.collective, block.from_ranks);
    result[block.collective].push_back(block);
  }
  for (auto& [collective, blocks] : result) fill_up_to(blocks, collective, max_ranks + 1);
  return result;
}

std::string classic_text(const SelectionTable& table, bool is_version_2,
                         const ExportOptions& options) {
  const auto collectives = gapless_blocks(table);
  std::string text = is_version_2 ? std::string(version_2_line) + "\n" : "";
  text += fmt::format(
      "# {}\n# A rule is: from bytes, algorithm, fan-out, segment bytes{}\n{} # collectives\n",
      credit_line(options), is_version_2 ? ", most requests" : "", collectives.size());
  for (const auto& [collective, blocks] : collectives) {
    text += fmt::format("\n{} # {}\n{} # communicator sizes\n", id_of(collective),
                        name_of(collective), blocks.size());
    for (const Block& block : blocks) {
      text +=
          fmt::format("{} # ranks and more\n{} # rules\n", block.from_ranks, block.rules.size());
      for (const Rule& rule : block.rules) {
        const int number = rule.choice.is_default()
                               ? 0
                               : library_name(table, collective, rule.choice).number.value_or(0);
        text += fmt::format("{} {} {} {}{} # {}\n",
                            library_bytes(collective, block.from_ranks, rule.from_bytes), number,
                            rule.choice.fanout.value_or(0), rule.choice.segment_bytes,
                            is_version_2 ? " 0" : "", rule.choice.algorithm);
      }
    }
  }
  return text;
}

std::string json_text(const SelectionTable& table) {
  Json collectives = Json::object();
  for (const Block& block : table.blocks) {
    Json rules = Json::array();
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Choice& choice = block.rules[index].choice;
      Json rule = {{"msg_size_min", library_bytes(block.collective, block.from_ranks,
                                                  block.rules[index].from_bytes)},
                   {"msg_size_max", "inf"},
                   {"alg", choice.is_default()
                               ? 0
                               : library_name(table, block.collective, choice).number.value_or(0)}};
      if (const auto last = block.last_bytes(index))
        rule["msg_size_max"] = library_bytes(block.collective, block.from_ranks, *last + 1) - 1;
      if (choice.fanout) rule["faninout"] = *choice.fanout;
      if (choice.segment_bytes > 0) rule["seg_size"] = choice.segment_bytes;
      rules.push_back(rule);
    }
    collectives[name_of(block.collective)].push_back(
        {{"comm_size_min", block.from_ranks}, {"comm_size_max", block.to_ranks}, {"rules", rules}});
  }
  return to_text({{"rule_file_version", 3}, {"module", "tuned"}, {"collectives", collectives}});
}

/// The choice that a rule's fields make; the default, with a finding, if the algorithm does not
/// exist.
Choice choice_of(RulesFile& file, Collective collective, const std::string& algorithm,
                 std::int64_t fanout, Bytes segment_bytes, std::size_t line) {
  const Algorithm* const entry = find_algorithm(collective, algorithm, file.table.library);
  if (entry == nullptr ||
      (entry->name != default_algorithm && entry->name_in(file.table.library) == nullptr)) {
    file.findings.push_back(
        {Finding::Kind::illegal, line,
         fmt::format("{} has no {} algorithm {}, so the job aborts at the first call that this "
                     "rule matches",
                     file.table.library.text(), name_of(collective), algorithm)});
    return {};
  }
  return {entry->name,
          entry->is(Algorithm::segments) ? std::clamp<Bytes>(segment_bytes, 0, max_bytes) : 0,
          entry->name == "chain"
              ? std::optional(static_cast<int>(std::clamp<std::int64_t>(fanout, 0, max_fanout)))
              : std::nullopt};
}

/// Reads the file as the library does: a stream of integers, in which anything else is passed over.
class ClassicReader {
 public:
  ClassicReader(std::string_view text, const Library& library)
      : has_fifth_column_(text.starts_with(version_2_line)) {
    file_.format = has_fifth_column_ ? TableFormat::openmpi_v2 : TableFormat::openmpi;
    file_.table.library = library;
    const std::vector<std::string_view> lines = lines_of(text);
    for (std::size_t line = has_fifth_column_ ? 1 : 0; line < lines.size(); ++line) {
      for (const std::string_view word : words_of(lines[line].substr(0, lines[line].find('#'))))
        scan(std::string(word), line + 1);
    }
    last_line_ = lines.size();
  }

  RulesFile read() {
    if (has_fifth_column_)
      note(Finding::Kind::hazard, 1,
           "Open MPI before 4.1.8 and 5.0.7 ignores a version 2 file in silence");
    try {
      for (std::int64_t count = next("the number of collectives"); count > 0; --count)
        read_collective();
      if (position_ < numbers_.size())
        note(Finding::Kind::unreachable, numbers_[position_].line,
             "the counts above end the file here, so the rest is never read");
    } catch (const Finding& fatal) {
      file_.table.blocks.clear();
      file_.findings.push_back(
          {fatal.kind, fatal.line,
           fatal.message + "; the library then ignores the whole file in silence"});
    }
    return std::move(file_);
  }

 private:
  struct Number {
    std::int64_t value;
    std::size_t line;
  };

  void note(Finding::Kind kind, std::size_t line, const std::string& message) {
    file_.findings.push_back({kind, line, message});
  }

  void scan(const std::string& word, std::size_t line) {
    std::vector<std::string> seen;
    for (const char* at = word.c_str(); *at != '\0';) {
      char* end = nullptr;
      const std::int64_t value = std::strtoll(at, &end, 0);
      if (end != at) {
        numbers_.push_back({value, line});
        seen.push_back(std::to_string(value));
      }
      at = end == at ? at + 1 : end;
    }
    if (!seen.empty() && seen != std::vector{word}) {
      note(Finding::Kind::malformed, line,
           fmt::format(
               "\"{}\" is read as {}: letters are passed over, and a leading zero means octal",
               word.substr(0, 40), join(seen, " and ").substr(0, 40)));
    }
  }

  std::int64_t next(const char* what) {
    if (position_ == numbers_.size())
      throw Finding{Finding::Kind::malformed, last_line_,
                    std::string("the file ends before ") + what};
    line_ = numbers_[position_].line;
    if (numbers_[position_].value < 0)
      throw Finding{Finding::Kind::malformed, line_, std::string(what) + " is negative"};
    return numbers_[position_++].value;
  }

  void read_collective() {
    const std::int64_t id = next("a collective's number");
    if (id >= collective_ids)
      throw Finding{Finding::Kind::malformed, line_, fmt::format("there is no collective {}", id)};
    const std::optional<Collective> collective =
        id < std::ssize(collective_names) ? find_named<Collective>(collective_names.at(id))
                                          : std::nullopt;
    if (!collective)
      note(Finding::Kind::note, line_,
           fmt::format("collective {} has no model here, so only the form of its rules is checked",
                       id));
    std::vector<Block>& blocks = file_.table.blocks;
    if (std::erase_if(blocks, [&](const Block& block) { return block.collective == collective; }) >
        0) {
      note(Finding::Kind::unreachable, line_,
           "this collective is listed twice, and the earlier rules are lost");
    }
    const std::size_t first = blocks.size();
    for (std::int64_t count = next("the number of communicator sizes"); count > 0; --count) {
      const auto from_ranks =
          static_cast<Rank>(std::clamp<std::int64_t>(next("a communicator size"), 1, max_ranks));
      const std::size_t line = line_;
      Block block = read_block(collective, from_ranks);
      if (!collective) continue;
      if (blocks.size() == first) {
        const bool is_default =
            std::ranges::all_of(block.rules, &Choice::is_default, &Rule::choice);
        if (from_ranks > 2 && !is_default)
          note(Finding::Kind::hazard, line,
               fmt::format("communicators below {} ranks take this block too; start with a block "
                           "for 1 rank and algorithm 0",
                           from_ranks));
        block.from_ranks = 1;
      } else if (from_ranks <= blocks.back().from_ranks) {
        note(Finding::Kind::unreachable, line,
             "the communicator sizes do not ascend, so this block hides the one before it, and "
             "does not apply from its own size");
        block.from_ranks = blocks.back().from_ranks;
        blocks.pop_back();
      } else {
        blocks.back().to_ranks = from_ranks - 1;
      }
      blocks.push_back(std::move(block));
    }
  }

  Block read_block(std::optional<Collective> collective, Rank from_ranks) {
    Block block{collective.value_or(Collective::allreduce), from_ranks};
    std::optional<Bytes> reached;
    for (std::int64_t count = next("the number of rules"); count > 0; --count) {
      const Bytes from = next("a rule's size");
      const std::size_t line = line_;
      const std::int64_t algorithm = next("a rule's algorithm");
      const std::int64_t fanout = next("a rule's fan-out");
      const Bytes segment_bytes = next("a rule's segment size");
      // The fifth column is optional, and is recognised by being on the same line.
      if (has_fifth_column_ && position_ < numbers_.size() && numbers_[position_].line == line_)
        ++position_;
      if (!reached && from != 0)
        throw Finding{Finding::Kind::malformed, line,
                      "the first rule of a block must start at size 0"};
      if (reached && from <= *reached)
        note(Finding::Kind::unreachable, line,
             "the sizes do not ascend, so this rule hides the one before it, and does not apply "
             "from its own size");
      if (collective == Collective::barrier && from > 0)
        note(Finding::Kind::unreachable, line, "a barrier's size is always 0");
      reached = std::max(from, reached.value_or(0));
      if (!collective) continue;
      const Choice choice =
          choice_of(file_, *collective, std::to_string(algorithm), fanout, segment_bytes, line);
      block.append({our_bytes(*collective, from_ranks, std::min(*reached, max_bytes * from_ranks)),
                    choice, 1, line});
    }
    return block;
  }

  bool has_fifth_column_;
  std::vector<Number> numbers_;
  std::size_t position_ = 0;
  std::size_t line_ = 0;
  std::size_t last_line_ = 0;
  RulesFile file_;
};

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
void read_json_collective(RulesFile& file, Collective collective, const Field& list) {
  struct JsonRule {
    JsonRange ranks;
    JsonRange sizes;
    std::size_t block;
    Choice choice;
    bool is_used = false;
  };
  std::vector<JsonRule> rules;
  std::vector<JsonRange> blocks;
  std::vector<Rank> rank_starts;
  for (const Field& block : list.items()) {
    const JsonRange& ranks = blocks.emplace_back(block, "comm_size");
    for (const std::int64_t start : {ranks.low, ranks.high + 1})
      rank_starts.push_back(static_cast<Rank>(std::min<std::int64_t>(start, max_ranks + 1)));
    if (const auto spread = block.find("comm_rank_distribution");
        spread && spread->text() != "any") {
      file.findings.push_back(
          {Finding::Kind::note, 0,
           "a block for " + spread->text() + " layouts is shown as if it applied to all"});
    }
    for (const Field& rule : block["rules"].items()) {
      const std::string algorithm = rule["alg"].json().is_string()
                                        ? rule["alg"].text()
                                        : std::to_string(rule["alg"].count(0));
      const Choice choice =
          choice_of(file, collective, algorithm, JsonRange::bound(rule, "faninout", 0),
                    JsonRange::bound(rule, "seg_size", 0), 0);
      rules.push_back({ranks, JsonRange(rule, "msg_size"), blocks.size() - 1, choice});
    }
    if (rules.size() + blocks.size() > max_audited_rules)
      list.fail(fmt::format("there are more rules than the limit of {}", max_audited_rules));
  }
  std::vector<JsonRule*> active;
  const auto size_starts = [&](Rank ranks) {
    const auto block = static_cast<std::size_t>(
        std::ranges::find_if(blocks, [&](const JsonRange& each) { return each.holds(ranks); }) -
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
  tabulate(file.table, collective, rank_starts, size_starts, [&](Rank ranks, Bytes bytes) {
    for (JsonRule* const rule : active) {
      if (!rule->sizes.holds(library_bytes(collective, ranks, bytes))) continue;
      rule->is_used = true;
      return Rule{.choice = rule->choice};
    }
    return Rule{};
  });
  for (const JsonRule& rule : rules) {
    if (rule.is_used || rule.ranks.high < 2) continue;
    file.findings.push_back({Finding::Kind::unreachable, 0,
                             fmt::format("{} from {} ranks and {} bytes: no call reaches this rule",
                                         name_of(collective), rule.ranks.low, rule.sizes.low)});
  }
}

}  // namespace

ExportedTable write_openmpi(const SelectionTable& table, TableFormat format,
                            const ExportOptions& options) {
  ExportedTable result{format == TableFormat::openmpi_json
                           ? json_text(table)
                           : classic_text(table, format == TableFormat::openmpi_v2, options),
                       {{"OMPI_MCA_coll_tuned_use_dynamic_rules", "1"},
                        {"OMPI_MCA_coll_tuned_dynamic_rules_filename", options.path},
                        {"OMPI_MCA_coll", "^han,hcoll,ucc,adapt,sm"}}};
  result.notes.emplace_back(
      "every node must see the file at that path; Open MPI ignores a file that it cannot read, in "
      "silence");
  if (format == TableFormat::openmpi_v2)
    result.notes.emplace_back("Open MPI before 4.1.8 and 5.0.7 ignores this format in silence");
  if (format == TableFormat::openmpi_json)
    result.notes.emplace_back(
        "this format needs Open MPI 6.0, and has not been tried in it; 4.1 and 5.0 ignore it in "
        "silence");
  return result;
}

RulesFile read_openmpi_classic(std::string_view text, const Library& library) {
  return ClassicReader(text, library).read();
}

RulesFile read_openmpi_json(std::string_view text, const std::string& source) {
  const nlohmann::json json = parse_json(text, source);
  RulesFile file{
      TableFormat::openmpi_json,
      {parse_library("openmpi:6.0")},
      {{Finding::Kind::hazard, 0, "Open MPI 4.1 and 5.0 ignore a JSON rules file in silence"}}};
  try {
    for (const auto& [name, list] : Field(json, "").members_of("collectives")) {
      if (std::ranges::count(collective_names, lower_case(name)) == 0)
        list.fail("the library knows no such collective");
      if (const auto collective = find_named<Collective>(name))
        read_json_collective(file, *collective, list);
    }
  } catch (const FieldError& error) {
    file.table.blocks.clear();
    file.findings.push_back(
        {Finding::Kind::malformed, 0,
         std::string(error.what()) + "; the library then ignores the whole file"});
  }
  return file;
}

}  // namespace collcast
