#include <fmt/format.h>

#include <cstdlib>

#include "collectives/libraries/openmpi/table/parts.hpp"
#include "models/files/text_file.hpp"

namespace collcast::openmpi {
namespace {

constexpr std::string_view version_2_line = "rule-file-version-2";
constexpr std::int64_t collective_ids = 22;

std::ptrdiff_t id_of(Collective collective) {
  return std::ranges::find(collective_names, name_of(collective)) - collective_names.begin();
}

/// Blocks whose sizes are the library's, cut so that each job asked about has its own, in our
/// sizes.
std::vector<Block> in_our_sizes(const std::vector<Block>& blocks, const RulesQuestion& question) {
  std::vector<Rank> starts = question.with_own_blocks({});
  std::ranges::sort(starts);
  std::vector<Block> result;
  for (const Block& block : blocks) {
    for (Rank first = block.from_ranks; first <= block.to_ranks;
         first = result.back().to_ranks + 1) {
      const auto next = std::ranges::upper_bound(starts, first);
      Block part{block.collective, first,
                 next == starts.end() ? block.to_ranks : std::min(block.to_ranks, *next - 1)};
      for (Rule rule : block.rules) {
        rule.from_bytes =
            std::min(max_bytes, our_bytes(block.collective, std::max(2, first), rule.from_bytes));
        part.append(rule);
      }
      result.push_back(std::move(part));
    }
  }
  return result;
}

/// Reads the file as the library does: a stream of integers, in which anything else is passed over.
/// Sizes stay the library's.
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
      if (miscount_) {
        miscount_->message +=
            "; the library loads the file, and reads every number below in the wrong role";
        file_.findings = {*miscount_};
      }
    } catch (const Finding& fatal) {
      file_.table.blocks.clear();
      file_.unknown.clear();
      Finding first = miscount_.value_or(fatal);
      first.message += "; the library then ignores the whole file in silence";
      std::erase_if(file_.findings, [&](const Finding& each) {
        return miscount_ || each.kind != Finding::Kind::malformed;
      });
      file_.findings.push_back(first);
    }
    return std::move(file_);
  }

  /// All else that is wrong with the file then follows from that.
  [[nodiscard]] bool has_miscount() const { return miscount_.has_value(); }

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

  /// The library ignores line ends. But where each rule has a line, they show what was meant.
  void compare_with_lines(std::int64_t promised) {
    constexpr std::ptrdiff_t rule_numbers = 4;
    const auto line_end = [&](auto first) {
      return std::ranges::upper_bound(first, numbers_.end(), first->line, {}, &Number::line);
    };
    auto next = numbers_.begin() + static_cast<std::ptrdiff_t>(position_);
    if (miscount_ || next == numbers_.end() || next->line == line_) return;
    std::int64_t rules = 0;
    for (; next != numbers_.end() && line_end(next) - next >= rule_numbers; ++rules) {
      if (line_end(next) - next > rule_numbers + (has_fifth_column_ ? 1 : 0)) return;
      next = line_end(next);
    }
    if (rules == 0 || rules == promised || (next != numbers_.end() && line_end(next) - next > 1))
      return;
    miscount_ = {Finding::Kind::malformed, line_,
                 fmt::format("this line promises {} rule{}, and {} follow{}", promised,
                             promised == 1 ? "" : "s", rules, rules == 1 ? "s" : "")};
  }

  void read_collective() {
    const std::int64_t id = next("a collective's number");
    if (id >= collective_ids)
      throw Finding{Finding::Kind::malformed, line_, fmt::format("there is no collective {}", id)};
    const std::optional<Collective> collective =
        id < std::ssize(collective_names) ? find_named<Collective>(collective_names.at(id))
                                          : std::nullopt;
    if (!collective)
      add_once(file_.unknown, fmt::format("what the rules of collective {} select: it has no model "
                                          "here, so only their form is checked",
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
      if (file_.table.library.version >= first_with_json) {
        place_below(std::move(block), first, count == 1, line);
        continue;
      }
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

  /// From 6.0 a block ends below its communicator size, and the last has no end.
  void place_below(Block block, std::size_t first, bool is_last, std::size_t line) {
    std::vector<Block>& blocks = file_.table.blocks;
    if (!is_last && !has_warned_of_bounds_) {
      note(Finding::Kind::hazard, line,
           "Open MPI 6.0 ends each block below its communicator size, where 4.1 and 5.0 start it "
           "there; "
           "use the JSON format");
      has_warned_of_bounds_ = true;
    }
    block.to_ranks = is_last ? max_ranks : block.from_ranks - 1;
    block.from_ranks = blocks.size() == first ? 1 : blocks.back().to_ranks + 1;
    if (block.from_ranks <= block.to_ranks) blocks.push_back(std::move(block));
  }

  Block read_block(std::optional<Collective> collective, Rank from_ranks) {
    Block block{collective.value_or(Collective::allreduce), from_ranks};
    std::optional<Bytes> reached;
    const std::int64_t promised = next("the number of rules");
    compare_with_lines(promised);
    for (std::int64_t count = promised; count > 0; --count) {
      const Bytes from = next("a rule's size");
      const std::size_t line = line_;
      const std::int64_t algorithm = next("a rule's algorithm");
      const std::int64_t fanout = next("a rule's fan-out");
      const Bytes segment_bytes = next("a rule's segment size");
      // The fifth column is optional, and is recognised by being on the same line.
      const bool has_limit =
          has_fifth_column_ && position_ < numbers_.size() && numbers_[position_].line == line_;
      const std::int64_t requests = has_limit ? numbers_[position_++].value : 0;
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
      block.append({std::min(*reached, max_bytes * max_ranks),
                    with_request_limit(*collective, choice, requests), 1, line});
    }
    return block;
  }

  bool has_fifth_column_;
  bool has_warned_of_bounds_ = false;
  std::optional<Finding> miscount_;
  std::vector<Number> numbers_;
  std::size_t position_ = 0;
  std::size_t line_ = 0;
  std::size_t last_line_ = 0;
  RulesFile file_;
};

}  // namespace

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
      "{}# A rule is: from bytes, algorithm, fan-out, segment bytes{}\n{} # collectives\n",
      header_comment(table, options), is_version_2 ? ", most requests" : "", collectives.size());
  for (const auto& [collective, blocks] : collectives) {
    text += fmt::format("\n{} # {}\n{} # communicator sizes\n", id_of(collective),
                        name_of(collective), blocks.size());
    for (const Block& block : blocks) {
      text +=
          fmt::format("{} # ranks and more\n{} # rules\n", block.from_ranks, block.rules.size());
      for (const Rule& rule : block.rules) {
        text += fmt::format(
            "{} {} {} {}{} # {}\n", library_bytes(collective, block.from_ranks, rule.from_bytes),
            number_of(table, collective, rule.choice), fanout_column(collective, rule.choice),
            rule.choice.segment_bytes,
            is_version_2 ? " " + std::to_string(requests_column(collective, rule.choice)) : "",
            rule.choice.algorithm);
      }
    }
  }
  return text;
}

RulesFile read_classic(std::string_view text, const RulesQuestion& question) {
  const bool is_hans = std::ranges::any_of(lines_of(text), [](std::string_view line) {
    return line.substr(0, line.find('#')).find("global_communicator") != std::string_view::npos;
  });
  if (is_hans)
    throw InputError(
        {question.source},
        "these are han's rules, which only say who serves a call; audit the file of tuned's rules");
  ClassicReader reader(text, question.version_of({}));
  RulesFile file = reader.read();
  // Faults are the file's, so each is told once, however the blocks are cut for the jobs.
  const std::vector<Block> as_read = file.table.blocks;
  file.table.blocks = in_our_sizes(as_read, {});
  if (!reader.has_miscount()) check_loaded_rules(file, question);
  file.table.blocks = in_our_sizes(as_read, question);
  return file;
}

}  // namespace collcast::openmpi
