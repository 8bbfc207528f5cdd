#include <fmt/format.h>

#include <set>

#include "collectives/algorithms/patterns.hpp"
#include "collectives/libraries/mpich/defaults.hpp"
#include "collectives/libraries/mpich/table/tree.hpp"

namespace collcast::mpich {
namespace {

constexpr std::size_t most_tree_cells = 500'000;
constexpr std::ptrdiff_t collectives_in_a_tree = 44;

/// The generic tree ends in algorithms, and the device's in compositions of them.
bool is_leaf(const std::string& key) {
  return key.starts_with("algorithm=") || key.starts_with("composition=");
}

struct Condition {
  std::string subject;
  std::optional<std::int64_t> at_most;

  explicit Condition(const std::string& key) : subject(key.substr(0, key.find_first_of("<="))) {
    const std::string_view rest = std::string_view(key).substr(subject.size());
    if (!rest.starts_with('<')) return;
    const bool is_inclusive = rest.starts_with("<=");
    if (const auto number = to_number(rest.substr(is_inclusive ? 2 : 1));
        number && std::abs(*number) < 1e15) {
      at_most = static_cast<std::int64_t>(*number) - (is_inclusive ? 0 : 1);
    }
  }
};

/// `path` has the conditions that a call has met, and after `!` those that it has failed.
bool is_tested(const std::string& precondition, const std::vector<std::string>& path) {
  const auto has = [&](const std::string& step) { return std::ranges::count(path, step) > 0; };
  if (precondition == "count<pow2") return has("!count<pow2");
  const std::string subject = precondition.substr(0, precondition.find('='));
  const bool is_built_in = has("is_op_built_in=yes") || has("!is_op_built_in=no");
  return has(precondition) ||
         has("!" + subject + (precondition.ends_with("no") ? "=yes" : "=no")) ||
         (subject == "is_commutative" && is_built_in);
}

std::string program_failing(const std::string& precondition) {
  static const std::map<std::string, std::string> programs = {
      {"is_commutative=yes", "reduces with an operation that does not commute"},
      {"is_op_built_in=yes", "reduces with an operation of its own"},
      {"count<pow2", "reduces fewer elements than it has ranks"},
      {"is_sendbuf_inplace=no", "passes MPI_IN_PLACE"},
      {"comm_size=pow2", "has a number of ranks that is no power of two"}};
  return programs.at(precondition);
}

/// Checks one collective's tree, and tabulates it for the job's layout, datatype and operation.
class TreeReader {
 public:
  TreeReader(RulesFile& file, std::string name, const RulesQuestion& question)
      : file_(file),
        question_(question),
        name_(std::move(name)),
        collective_(find_named<Collective>(name_)),
        width_(width_of(question.job.datatype.value_or(Datatype::float64))) {}

  void read(const Json& tree) {
    check(tree, {});
    if (!collective_) return;
    rank_starts_ = question_.with_own_blocks(rank_starts_);
    if (question_.job.ppn > 1) rank_starts_.push_back(std::min(max_ranks, question_.job.ppn) + 1);
    if (rank_starts_.size() * size_limits_.size() > most_tree_cells)
      throw Error(
          fmt::format("{}: thresholds of ranks × thresholds of size is above the limit of {}",
                      name_, most_tree_cells));
    const auto size_starts = [&](Rank ranks) {
      std::vector<Bytes> starts;
      starts.reserve(size_limits_.size() + 1);
      for (const auto& [by_total, limit] : size_limits_)
        starts.push_back((by_total ? limit / ranks : limit) + 1);
      if (is_asked(ranks)) starts.push_back(power_of_two_floor(ranks) * width_);
      return starts;
    };
    tabulate(file_.table, *collective_, rank_starts_, size_starts,
             [&](Rank ranks, Bytes bytes) { return Rule{.choice = follow(tree, ranks, bytes)}; });
    for (const std::string& name : unpriced_)
      file_.unknown.push_back("what " + name + " costs: it has no schedule here");
    for (const std::string& key : unjudged_)
      file_.unknown.push_back(name_ + ": which calls meet the condition " + key);
  }

 private:
  void note(Finding::Kind kind, const std::string& message) {
    file_.findings.push_back({kind, 0, name_ + ": " + message});
  }

  [[nodiscard]] const Algorithm* entry_for(const std::string& key) const {
    if (!collective_ || !key.starts_with(function_prefix(*collective_))) return nullptr;
    const std::string name = key.substr(function_prefix(*collective_).size());
    const auto entry = std::ranges::find_if(catalogue(), [&](const Algorithm& each) {
      const LibraryName* const own = each.name_in(file_.table.library);
      return each.collective == collective_ && own != nullptr && own->name == name;
    });
    return entry == catalogue().end() ? nullptr : &*entry;
  }

  void check_leaf(const std::string& key, const std::vector<std::string>& path) {
    const Algorithm* const entry = entry_for(key);
    if (entry == nullptr) return;
    for (const std::string& test : preconditions_of(entry->collective, entry->name)) {
      if (is_tested(test, path)) continue;
      note(Finding::Kind::illegal,
           fmt::format("{} is reached without the test {}, so it breaks a legal program that {}",
                       key, test, program_failing(test)));
      return;
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): the depth of JSON is limited.
  void check(const Json& node, std::vector<std::string> path) {
    if (!node.is_object() || node.empty())
      return note(Finding::Kind::malformed,
                  (path.empty() ? "its entry" : path.back()) +
                      " must hold an object of conditions; anything else crashes MPICH");
    std::map<std::string, std::int64_t> covered;
    bool is_closed = false;
    bool is_numeric = false;
    for (const auto& [key, child] : node.items()) {
      if (is_leaf(key) && child.is_object()) {
        check_leaf(key, path);
        continue;
      }
      const Condition condition(key);
      const auto before = covered.find(condition.subject);
      if (is_closed ||
          (condition.at_most && before != covered.end() && *condition.at_most <= before->second)) {
        note(Finding::Kind::unreachable, key + " comes after a condition that takes all its calls");
      }
      if (condition.at_most) {
        is_numeric = true;
        covered[condition.subject] =
            std::max(*condition.at_most, before == covered.end() ? 0 : before->second);
        record_threshold(key, condition.subject, *condition.at_most);
      }
      is_closed = is_closed || key.ends_with("=any");
      path.push_back(key);
      check(child, path);
      path.back() = "!" + key;
    }
    if (is_numeric && !is_closed)
      note(Finding::Kind::malformed,
           "a list of thresholds has no last entry \"=any\", so larger calls match nothing");
  }

  void record_threshold(const std::string& key, const std::string& subject, std::int64_t at_most) {
    if (at_most > largest_threshold)
      note(Finding::Kind::malformed, key + " does not fit the 32 bits that MPICH reads");
    if (subject == "comm_size") {
      const auto above = static_cast<Rank>(std::clamp<std::int64_t>(at_most, 0, max_ranks) + 1);
      rank_starts_.push_back(above);
      if (key.find("<=") == std::string::npos) rank_starts_.push_back(above + 1);
    }
    if (subject.ends_with("msg_size")) size_limits_.emplace(subject == "total_msg_size", at_most);
    if (subject == "count") size_limits_.emplace(false, (at_most + 1) * width_ - 1);
  }

  [[nodiscard]] bool is_asked(Rank ranks) const {
    return std::ranges::count(question_.ranks, ranks) > 0;
  }

  /// MPICH settles what depends only on the communicator when that is made, and the rest at each
  /// call, where it reads `comm_size<N` as `<=`. Nothing for a condition that we do not know.
  [[nodiscard]] std::optional<bool> holds(const std::string& key, Rank ranks, Bytes bytes,
                                          bool is_at_call) const {
    if (key.ends_with("=any") || is_leaf(key)) return true;
    const Request& job = question_.job;
    const Layout layout{ranks, std::min(job.ppn, ranks)};
    if (const Condition condition(key); condition.at_most) {
      const bool takes_one_more = is_at_call && key.find("<=") == std::string::npos;
      const std::map<std::string, std::int64_t> values = {
          {"comm_size", ranks - (takes_one_more ? 1 : 0)},
          {"comm_avg_ppn", ceil_div(ranks, layout.nodes())},
          {"avg_msg_size", bytes},
          {"total_msg_size", bytes * ranks},
          {"count", bytes / width_}};
      const auto value = values.find(condition.subject);
      return value == values.end() ? std::nullopt
                                   : std::optional(value->second <= *condition.at_most);
    }
    const std::string subject = key.substr(0, key.find('='));
    const std::map<std::string, bool> answers = {
        {"is_commutative", job.op != Op::noncommutative},
        {"is_op_built_in", job.op < Op::user},
        {"is_node_consecutive", job.placement == Placement::block},
        {"is_block_regular", true},
        {"is_sendbuf_inplace", false},
        {"is_multi_threaded", false}};
    if (answers.contains(subject)) return answers.at(subject) == key.ends_with("=yes");
    if (subject == "comm_type") return key.ends_with("=intra");
    if (subject == "comm_hierarchy") {
      if (layout.ranks_per_node > 1) return key.ends_with("=parent");
      return rules_reach_leaders(file_.table.library) ? !key.ends_with("=parent")
                                                      : key.ends_with("=flat");
    }
    if (key == "comm_size=node_comm_size") return layout.nodes() == 1;
    if (key == "comm_size=pow2") return !is_asked(ranks) || ranks == power_of_two_floor(ranks);
    if (key == "count<pow2") return is_asked(ranks) && bytes / width_ < power_of_two_floor(ranks);
    return std::nullopt;
  }

  Choice choice_at(const std::string& key, const Json& parameters) {
    const Algorithm* const entry = entry_for(key);
    if (entry == nullptr) {
      const std::string name = key.substr(key.find('=') + 1);
      unpriced_.insert(name);
      return {name};
    }
    Choice choice{entry->name};
    for (const auto& parameter : parameters.items()) {
      const std::vector<std::string> sides = split(parameter.key(), '=');
      const double value = sides.size() == 2 ? to_number(sides[1]).value_or(0) : 0;
      if (!(value >= 1 && value <= largest_threshold)) continue;
      if (sides[0] == "chunk_size") choice.segment_bytes = static_cast<Bytes>(value);
      if (sides[0] == "k" && value != unnamed_radix)
        choice.fanout = std::min(max_fanout, static_cast<int>(value));
    }
    return choice;
  }

  Choice follow(const Json& tree, Rank ranks, Bytes bytes) {
    bool is_at_call = false;
    for (const Json* node = &tree; node->is_object();) {
      auto branch = node->begin();
      for (; branch != node->end(); ++branch) {
        is_at_call = is_at_call || !branch.key().starts_with("comm_");
        const std::optional<bool> is_taken = holds(branch.key(), ranks, bytes, is_at_call);
        if (!is_taken) {
          unjudged_.insert(branch.key());
          return {"unknown"};
        }
        if (*is_taken) break;
      }
      if (branch == node->end()) break;
      if (is_leaf(branch.key())) return choice_at(branch.key(), branch.value());
      node = &branch.value();
    }
    return {"nothing"};
  }

  RulesFile& file_;
  const RulesQuestion& question_;
  std::string name_;
  std::optional<Collective> collective_;
  Bytes width_;
  std::set<std::string> unpriced_;
  std::set<std::string> unjudged_;
  std::vector<Rank> rank_starts_;
  std::set<std::pair<bool, Bytes>> size_limits_;
};

}  // namespace

RulesFile read_tree(std::string_view text, const RulesQuestion& question) {
  const Json tree = parse_tree(text, question.source);
  const bool is_devices = text.find("composition=") != std::string_view::npos;
  RulesFile file{TableFormat::mpich, {question.version_of(parse_library("mpich:5.0"))}};
  if (question.ranks.empty()) {
    file.findings.push_back(
        {Finding::Kind::note, 0,
         "choices are shown for a power of two of ranks; name your job with --ranks and --ppn"});
  }
  if (is_devices) {
    file.findings.push_back(
        {Finding::Kind::note, 0,
         "this is the tree of the ch4 device, for MPIR_CVAR_CH4_COLL_SELECTION_TUNING_JSON_FILE; "
         "its "
         "compositions say whether a call is split by node, and name no algorithm"});
  } else if (question.job.ppn > 1) {
    file.unknown.emplace_back(
        "whether the job's settings take Allreduce, Reduce, Bcast and Barrier past the device; if "
        "not, "
        "it splits them by node, and this tree reaches only their parts");
  }
  std::ptrdiff_t collectives = 0;
  for (const auto& [key, node] : tree.items()) {
    if (key.starts_with("collective=")) {
      ++collectives;
      TreeReader(file, key.substr(key.find('=') + 1), question).read(node);
    } else {
      file.findings.push_back({Finding::Kind::malformed, 0,
                               "the key \"" + key + "\" is not a collective, and can crash MPICH"});
    }
  }
  if (collectives < collectives_in_a_tree && !is_devices) {
    file.findings.push_back({Finding::Kind::illegal, 0,
                             fmt::format("only {} of MPICH's {} collectives have an entry; the "
                                         "file replaces the whole tree, so any other crashes",
                                         collectives, collectives_in_a_tree)});
  }
  return file;
}

}  // namespace collcast::mpich
