#include <fmt/core.h>

#include <set>

#include "collectives/selection/formats.hpp"
#include "models/files/json.hpp"

namespace collcast {
namespace {

/// MPICH reads thresholds as 32-bit integers.
constexpr Bytes largest_threshold = std::numeric_limits<std::int32_t>::max();
constexpr std::ptrdiff_t most_tree_keys = 100'000;
constexpr std::size_t most_tree_cells = 500'000;
constexpr std::ptrdiff_t collectives_in_a_tree = 44;

/// The order of keys is the logic of the tree, so it must be kept.
Json parse_tree(std::string_view text, const std::string& source) {
  if (std::ranges::count(text, ':') > most_tree_keys)
    throw InputError({source},
                     fmt::format("the tree has more keys than the limit of {}", most_tree_keys));
  parse_json(text, source);
  return Json::parse(text, nullptr, true, true);
}

std::string function_prefix(Collective collective) {
  std::string name = name_of(collective);
  name[0] = static_cast<char>(std::toupper(name[0]));
  return "algorithm=MPIR_" + name + "_intra_";
}

/// A file bypasses the checks that MPICH makes before it runs an algorithm, so the tree must make
/// them.
std::vector<std::string> preconditions_of(Collective collective, const std::string& algorithm) {
  if (is_reduction(collective) && algorithm != "recursive_doubling" && algorithm != "binomial") {
    return collective == Collective::reduce_scatter || algorithm != "rabenseifner"
               ? std::vector<std::string>{"is_commutative=yes"}
               : std::vector<std::string>{"is_op_built_in=yes", "count<pow2"};
  }
  if (collective == Collective::alltoall) return {"is_sendbuf_inplace=no"};
  const bool doubles = algorithm == "scatter_allgather" ||
                       (collective == Collective::allgather && algorithm == "recursive_doubling");
  return doubles ? std::vector<std::string>{"comm_size=pow2"} : std::vector<std::string>{};
}

Json leaf_for(const SelectionTable& table, Collective collective, const Choice& choice,
              const Json& fallback) {
  if (choice.is_default()) return fallback;
  const std::string name = library_name(table, collective, choice).name;
  // Parameters that are left out stay uninitialised.
  std::vector<std::string> parameters;
  if (name == "tree")
    parameters = {"tree_type=knomial_1", "k=4", "chunk_size=0", "buffer_per_child=0"};
  if (name == "recursive_multiplying") parameters = {"k=4"};
  if (name == "k_reduce_scatter_allgather") parameters = {"k=4", "single_phase_recv=0"};
  Json node = Json::object();
  Json& leaf = node[function_prefix(collective) + name] = Json::object();
  for (const std::string& parameter : parameters) leaf[parameter] = Json::object();
  const std::vector<std::string> conditions = preconditions_of(collective, choice.algorithm);
  for (auto condition = conditions.rbegin(); condition != conditions.rend(); ++condition) {
    const std::string subject = condition->substr(0, condition->find_first_of("=<"));
    const std::string otherwise = subject + (condition->ends_with("yes")  ? "=no"
                                             : condition->ends_with("no") ? "=yes"
                                                                          : "=any");
    const bool excludes = *condition == "count<pow2";
    Json guarded = Json::object();
    guarded[*condition] = excludes ? fallback : node;
    guarded[otherwise] = excludes ? node : fallback;
    node = std::move(guarded);
  }
  return node;
}

Json sizes_node(const SelectionTable& table, const Block& block, const Json& fallback) {
  const bool by_total = block.collective == Collective::allgather;
  const std::string key = by_total ? "total_msg_size" : "avg_msg_size";
  Json node = Json::object();
  for (std::size_t index = 0; index < block.rules.size(); ++index) {
    const Bytes end = block.last_bytes(index).value_or(max_bytes) + 1;
    const Bytes last = (by_total ? end * block.from_ranks : end) - 1;
    node[last < largest_threshold ? fmt::format("{}<={}", key, last) : key + "=any"] =
        leaf_for(table, block.collective, block.rules[index].choice, fallback);
    if (last >= largest_threshold) break;
  }
  return node;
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

/// Checks one collective's tree, and tabulates it for a flat communicator and a predefined
/// operation.
class TreeReader {
 public:
  TreeReader(RulesFile& file, std::string name)
      : file_(file), name_(std::move(name)), collective_(find_named<Collective>(name_)) {}

  void read(const Json& tree) {
    check(tree, {});
    if (!collective_) return;
    if (rank_starts_.size() * size_limits_.size() > most_tree_cells)
      throw Error(
          fmt::format("{}: thresholds of ranks × thresholds of size is above the limit of {}",
                      name_, most_tree_cells));
    const auto size_starts = [&](Rank ranks) {
      std::vector<Bytes> starts;
      for (const auto& [by_total, limit] : size_limits_)
        starts.push_back((by_total ? limit / ranks : limit) + 1);
      return starts;
    };
    tabulate(file_.table, *collective_, rank_starts_, size_starts,
             [&](Rank ranks, Bytes bytes) { return Rule{.choice = follow(tree, ranks, bytes)}; });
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
    if (entry == nullptr || !is_reduction(entry->collective)) return;
    const std::vector<std::string> needs = preconditions_of(entry->collective, entry->name);
    const auto passed = [&](const char* condition) {
      return std::ranges::count(path, condition) > 0;
    };
    if (!needs.empty() && !passed("is_commutative=yes") && !passed("is_op_built_in=yes")) {
      note(Finding::Kind::illegal, key + " is reached without the test " + needs[0] +
                                       ", and gives wrong results for other operations");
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
      if (key.starts_with("algorithm=") && child.is_object()) {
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
      path.pop_back();
    }
    if (is_numeric && !is_closed)
      note(Finding::Kind::malformed,
           "a list of thresholds has no last entry \"=any\", so larger calls match nothing");
  }

  void record_threshold(const std::string& key, const std::string& subject, std::int64_t at_most) {
    if (at_most > largest_threshold)
      note(Finding::Kind::malformed, key + " does not fit the 32 bits that MPICH reads");
    if (subject == "comm_size")
      rank_starts_.push_back(
          static_cast<Rank>(std::clamp<std::int64_t>(at_most, 0, max_ranks) + 1));
    if (subject.ends_with("msg_size")) size_limits_.emplace(subject == "total_msg_size", at_most);
  }

  static bool holds(const std::string& key, Rank ranks, Bytes bytes) {
    const Condition condition(key);
    if (condition.at_most) {
      const std::map<std::string, std::int64_t> values = {{"comm_size", ranks},
                                                          {"avg_msg_size", bytes},
                                                          {"total_msg_size", bytes * ranks},
                                                          {"count", bytes / 8}};
      return (values.contains(condition.subject) ? values.at(condition.subject) : 1) <=
             *condition.at_most;
    }
    constexpr std::array usual = {
        "comm_type=intra",      "comm_size=pow2",          "comm_hierarchy=flat",
        "is_commutative=yes",   "is_op_built_in=yes",      "is_sendbuf_inplace=no",
        "is_block_regular=yes", "is_node_consecutive=yes", "is_multi_threaded=no"};
    return key.ends_with("=any") || key.starts_with("algorithm=") ||
           std::ranges::count(usual, key) > 0;
  }

  [[nodiscard]] Choice follow(const Json& tree, Rank ranks, Bytes bytes) const {
    for (const Json* node = &tree; node->is_object();) {
      auto branch = node->begin();
      while (branch != node->end() && !holds(branch.key(), ranks, bytes)) ++branch;
      if (branch == node->end()) break;
      if (branch.key().starts_with("algorithm=")) {
        const Algorithm* const entry = entry_for(branch.key());
        return {entry == nullptr ? branch.key().substr(branch.key().find('=') + 1) : entry->name};
      }
      node = &branch.value();
    }
    return {"nothing"};
  }

  RulesFile& file_;
  std::string name_;
  std::optional<Collective> collective_;
  std::vector<Rank> rank_starts_;
  std::set<std::pair<bool, Bytes>> size_limits_;
};

}  // namespace

ExportedTable write_mpich(const SelectionTable& table, const ExportOptions& options) {
  const Json original = parse_tree(options.mpich_tree, "MPICH's selection tree");
  Json tree = original;
  std::map<Collective, Rank> covered;
  for (const Block& block : table.blocks) {
    const Json::json_pointer place("/collective=" + name_of(block.collective) + "/comm_type=intra");
    if (!original.contains(place))
      throw Error("MPICH's selection tree has no entry for " + name_of(block.collective));
    const Json& fallback = original[place];
    Json& node = tree[place];
    const auto [reach, is_first] = covered.try_emplace(block.collective, 0);
    if (is_first) node = Json::object();
    node.erase("comm_size=any");
    if (reach->second + 1 < block.from_ranks)
      node[fmt::format("comm_size<={}", block.from_ranks - 1)] = fallback;
    node[fmt::format("comm_size<={}", block.to_ranks)] = sizes_node(table, block, fallback);
    node["comm_size=any"] = fallback;
    reach->second = block.to_ranks;
  }
  return {to_text(tree, 1),
          {{"MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE", options.path},
           {"MPIR_CVAR_DEVICE_COLLECTIVES", "none"}},
          "",
          {"the file replaces MPICH's whole tree, so it suits only the version whose tree it was "
           "made from",
           "MPIR_CVAR_DEVICE_COLLECTIVES=none is needed for the file to apply, and gives up "
           "MPICH's node-aware algorithms"}};
}

RulesFile read_mpich(std::string_view text, const std::string& source) {
  const Json tree = parse_tree(text, source);
  RulesFile file{TableFormat::mpich,
                 {parse_library("mpich:5.0")},
                 {{Finding::Kind::note, 0,
                   "choices are shown for a predefined operation on a power of two of ranks"}}};
  std::ptrdiff_t collectives = 0;
  for (const auto& [key, node] : tree.items()) {
    if (key.starts_with("collective=")) {
      ++collectives;
      TreeReader(file, key.substr(key.find('=') + 1)).read(node);
    } else {
      file.findings.push_back({Finding::Kind::malformed, 0,
                               "the key \"" + key + "\" is not a collective, and can crash MPICH"});
    }
  }
  // The files of the ch4 device, whose leaves are compositions, may be partial.
  if (collectives < collectives_in_a_tree && text.find("composition=") == std::string_view::npos) {
    file.findings.push_back({Finding::Kind::illegal, 0,
                             fmt::format("only {} of MPICH's {} collectives have an entry; the "
                                         "file replaces the whole tree, so any other crashes",
                                         collectives, collectives_in_a_tree)});
  }
  return file;
}

}  // namespace collcast
