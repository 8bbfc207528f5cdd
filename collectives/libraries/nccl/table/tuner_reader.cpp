#include "collectives/libraries/nccl/table/tuner_reader.hpp"

#include <fmt/format.h>

#include <set>

#include "collectives/libraries/nccl/kernels.hpp"
#include "collectives/libraries/nccl/settings.hpp"
#include "models/files/text_file.hpp"

namespace collcast::nccl {
namespace {

constexpr std::size_t least_tuner_fields = 8;

/// `collective,min_bytes,max_bytes,algorithm,protocol,channels,nodes,ranks`, where -1 is any.
struct TunerLine {
  std::size_t line = 0;
  Collective collective = Collective::allreduce;
  Bytes first_bytes = 0;  ///< Of the whole buffer.
  Bytes last_bytes = 0;
  KernelKind kernel;
  Rank nodes = -1;
  Rank ranks = -1;
  bool is_conditional = false;  ///< It is only for grouped calls, or for registered buffers.

  [[nodiscard]] bool covers(const TunerLine& other) const {
    return collective == other.collective && !is_conditional && first_bytes <= other.first_bytes &&
           last_bytes >= other.last_bytes && (nodes < 0 || nodes == other.nodes) &&
           (ranks < 0 || ranks == other.ranks);
  }
};

/// The plug-ins compare names exactly.
template <typename Enum>
Enum exactly_named(const std::string& word) {
  const auto value = parse_named<Enum>(word);
  std::string name = name_of(value);
  if constexpr (std::is_same_v<Enum, Collective>) name = setting_name(value);
  if (word != name) throw Error(fmt::format("\"{}\" must be spelt {}", word, name));
  return value;
}

TunerLine parse_tuner_line(std::string_view text, std::size_t line) {
  const std::vector<std::string> fields = split(text, ',');
  if (fields.size() < least_tuner_fields)
    throw Error(fmt::format("the line has {} fields, and needs 8", fields.size()));
  const auto number = [&](std::size_t index, double most) {
    const std::optional<double> value = to_number(fields[index]);
    if (!value) throw Error(fmt::format("\"{:.40}\" is not a number", fields[index]));
    return static_cast<Bytes>(*value >= 0 ? std::min(*value, most) : -1);
  };
  constexpr double most_bytes = 1e18;
  TunerLine rule{line,
                 exactly_named<Collective>(fields[0]),
                 std::max<Bytes>(0, number(1, most_bytes)),
                 number(2, most_bytes),
                 {exactly_named<Pattern>(fields[3]), exactly_named<Protocol>(fields[4])},
                 static_cast<Rank>(number(6, max_ranks)),
                 static_cast<Rank>(number(7, max_ranks))};
  if (rule.last_bytes < 0) rule.last_bytes = static_cast<Bytes>(most_bytes);
  for (std::size_t index = least_tuner_fields; index < fields.size(); ++index)
    rule.is_conditional = rule.is_conditional || number(index, max_ranks) >= 0;
  return rule;
}

std::optional<Finding> fault_of(const TunerLine& rule, const std::vector<TunerLine>& above) {
  using enum Finding::Kind;
  if (rule.first_bytes > rule.last_bytes)
    return Finding{unreachable, rule.line, "its first size is above its last, so no call matches"};
  if (rule.nodes == 0 || rule.ranks == 0 || (rule.ranks > 0 && rule.nodes > rule.ranks))
    return Finding{unreachable, rule.line, "no job has these nodes and ranks; -1 stands for any"};
  if (!serves(rule.kernel.pattern, rule.collective) ||
      std::ranges::count(kernel_kinds, rule.kernel) == 0)
    return Finding{unreachable, rule.line,
                   fmt::format("NCCL has no {} by {} under {}, so it makes its own choice",
                               name_of(rule.collective), name_of(rule.kernel.pattern),
                               name_of(rule.kernel.protocol))};
  const auto earlier =
      std::ranges::find_if(above, [&](const TunerLine& each) { return each.covers(rule); });
  if (earlier == above.end()) return std::nullopt;
  return Finding{
      unreachable, rule.line,
      fmt::format("line {} takes all its calls, since the first match wins", earlier->line)};
}

/// For the job that `like` is for.
Block block_of(const TunerLine& like, const std::vector<TunerLine>& rules) {
  Block block{like.collective, std::max(2, like.ranks), like.ranks < 0 ? max_ranks : like.ranks};
  if (like.nodes > 0 && like.ranks > 0)
    block.ranks_per_node = static_cast<Rank>(ceil_div(like.ranks, like.nodes));
  const Bytes blocks = is_sized_per_block(like.collective) ? block.from_ranks : 1;
  std::set<Bytes> starts = {0};
  for (const TunerLine& rule : rules) starts.insert({rule.first_bytes, rule.last_bytes + 1});
  for (const Bytes start : starts) {
    if (start / blocks > max_bytes) break;
    TunerLine call = like;
    call.first_bytes = call.last_bytes = start;
    const auto match =
        std::ranges::find_if(rules, [&](const TunerLine& each) { return each.covers(call); });
    Rule rule{ceil_div(start, blocks)};
    if (match != rules.end()) {
      rule.choice = {.algorithm = name_of(match->kernel.pattern),
                     .protocol = match->kernel.protocol};
      rule.line = match->line;
    }
    block.append(rule);
  }
  return block;
}

}  // namespace

bool is_tuner_file(std::string_view text) {
  for (const std::string_view line : lines_of(text)) {
    const std::string key = name_key(line.substr(0, 80));
    if (key.starts_with("collectivemin") || key.starts_with("collectivetypemin")) return true;
    if (!key.empty() && !trim(line).starts_with('#'))
      return std::ranges::count(line, ',') > 3 &&
             find_named<Collective>(line.substr(0, line.find(',')));
  }
  return false;
}

RulesFile read_tuner_file(std::string_view text, const RulesQuestion& question) {
  RulesFile file{TableFormat::nccl, {question.version_of(parse_library("nccl"))}};
  std::vector<TunerLine> rules;
  const std::vector<std::string_view> lines = lines_of(text);
  for (std::size_t line = 1; line <= lines.size(); ++line) {
    const std::string_view words = trim(lines[line - 1].substr(0, lines[line - 1].find('#')));
    if (words.empty()) continue;
    if (rules.size() + file.findings.size() >= max_audited_rules)
      throw InputError({question.source, line},
                       fmt::format("there are more rules than the limit of {}", max_audited_rules));
    try {
      const TunerLine rule = parse_tuner_line(words, line);
      if (std::optional<Finding> fault = fault_of(rule, rules)) {
        file.findings.push_back(std::move(*fault));
        continue;
      }
      rules.push_back(rule);
      if (rule.is_conditional)
        file.unknown.push_back(fmt::format(
            "which calls line {} takes: it depends on how they are grouped or registered", line));
      if (rule.kernel == KernelKind{Pattern::ring, Protocol::ll128} &&
          (rule.ranks < 0 || rule.ranks > 8))
        file.findings.push_back({Finding::Kind::hazard, line,
                                 "for fp8 elements this switches LL128 on even where NCCL has "
                                 "ruled it out, which can corrupt data",
                                 Premise::no_fp8});
    } catch (const Error& error) {
      file.findings.push_back({Finding::Kind::malformed, line, error.what()});
    }
  }
  std::map<std::tuple<Collective, bool, Rank, Rank>, TunerLine> jobs;
  // A block for one job must come before one for any.
  for (const TunerLine& rule : rules)
    jobs.try_emplace({rule.collective, rule.ranks < 0, rule.ranks, rule.nodes}, rule);
  for (const auto& [job, like] : jobs) {
    std::vector<TunerLine> own;
    std::ranges::copy_if(rules, std::back_inserter(own), [&job_like = like](const TunerLine& each) {
      return each.ranks < 0 || each.ranks == job_like.ranks;
    });
    file.table.blocks.push_back(block_of(like, own));
  }
  return file;
}

}  // namespace collcast::nccl
