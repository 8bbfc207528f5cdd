#include <fmt/format.h>

#include "collectives/libraries/mpich/table/tree.hpp"
#include "collectives/libraries/picks.hpp"

namespace collcast::mpich {
namespace {

using LeafFor = std::function<Json(const Choice&)>;

Json branch(const std::string& key, Json child = Json::object()) {
  Json node = Json::object();
  node[key] = std::move(child);
  return node;
}

/// Parameters that are left out stay uninitialised, so all are given.
Json algorithm_leaf(const SelectionTable& table, Collective collective, const Choice& choice) {
  const std::string name = library_name(table, collective, choice).name;
  const std::string radix = fmt::format("k={}", std::max(2, choice.fanout.value_or(unnamed_radix)));
  std::vector<std::string> parameters;
  if (name == "tree")
    parameters = {"tree_type=knomial_1", radix, fmt::format("chunk_size={}", choice.segment_bytes),
                  "buffer_per_child=0"};
  if (name == "recursive_multiplying") parameters = {radix};
  if (name == "k_reduce_scatter_allgather") parameters = {radix, "single_phase_recv=0"};
  Json leaf = Json::object();
  for (const std::string& parameter : parameters) leaf[parameter] = Json::object();
  return branch(function_prefix(collective) + name, leaf);
}

Json guarded_leaf(Collective collective, const Choice& choice, const LeafFor& leaf_for,
                  const Json& fallback) {
  if (choice.is_default()) return fallback;
  Json node = leaf_for(choice);
  const std::vector<std::string> conditions = preconditions_of(collective, choice.algorithm);
  for (auto condition = conditions.rbegin(); condition != conditions.rend(); ++condition) {
    if (condition->starts_with("is_sendbuf_inplace")) continue;  // `rules_node` has tested that.
    const std::string subject = condition->substr(0, condition->find_first_of("=<"));
    const std::string otherwise = subject + (condition->ends_with("yes") ? "=no" : "=any");
    const bool excludes = *condition == "count<pow2";
    Json guarded = Json::object();
    guarded[*condition] = excludes ? fallback : node;
    guarded[otherwise] = excludes ? node : fallback;
    node = std::move(guarded);
  }
  return node;
}

Json sizes_node(const Block& block, const LeafFor& leaf_for, const Json& fallback) {
  const bool by_total = block.collective == Collective::allgather;
  const std::string key = by_total ? "total_msg_size" : "avg_msg_size";
  Json node = Json::object();
  for (std::size_t index = 0; index < block.rules.size(); ++index) {
    const Bytes end = block.last_bytes(index).value_or(max_bytes) + 1;
    const Bytes last = (by_total ? end * block.from_ranks : end) - 1;
    node[last < largest_threshold ? fmt::format("{}<={}", key, last) : key + "=any"] =
        guarded_leaf(block.collective, block.rules[index].choice, leaf_for, fallback);
    if (last >= largest_threshold) break;
  }
  return node;
}

/// The part of `tree` for one collective within a group.
Json& entry_of(Json& tree, Collective collective) {
  const Json::json_pointer place("/collective=" + name_of(collective) + "/comm_type=intra");
  if (!tree.contains(place))
    throw Error("MPICH's selection tree has no entry for " + name_of(collective));
  return tree[place];
}

/// The table's rules for one collective, with `fallback` for every other call.
Json rules_node(const SelectionTable& table, Collective collective, const LeafFor& leaf_for,
                const Json& fallback) {
  Json node = Json::object();
  Rank covered = 0;
  for (const Block& block : table.blocks) {
    if (block.collective != collective) continue;
    if (covered + 1 < block.from_ranks)
      node[fmt::format("comm_size<={}", block.from_ranks - 1)] = fallback;
    node[fmt::format("comm_size<={}", block.to_ranks)] = sizes_node(block, leaf_for, fallback);
    covered = block.to_ranks;
  }
  node["comm_size=any"] = fallback;
  // MPICH's own communicators within and between nodes run parts of calls that have no rule. From
  // 5.0 `flat` matches those too, so it comes first, and can then spare only those within a node.
  Json flat = branch("comm_size=node_comm_size", fallback);
  flat["comm_size=any"] = node;
  Json outer = branch("comm_hierarchy=flat", std::move(flat));
  outer["comm_hierarchy=node"] = fallback;
  outer["comm_hierarchy=node_roots"] = fallback;
  outer["comm_hierarchy=any"] = std::move(node);
  if (collective != Collective::alltoall) return outer;
  // The size of an Alltoall is read from its send arguments, which in place may be anything.
  Json by_place = branch("is_sendbuf_inplace=yes", fallback);
  by_place["is_sendbuf_inplace=no"] = std::move(outer);
  return by_place;
}

/// The device would split these calls by node, so it is told to pass on those that have a rule.
void get_past_device(const SelectionTable& table, const ExportOptions& options,
                     ExportedTable& result) {
  std::vector<Collective> split = changed_collectives(table);
  std::erase_if(split, is_sized_per_block);
  if (split.empty() || !options.mpich_has_device) return;
  if (options.mpich_device_tree.empty() || !options.allows_companions) {
    // The device passes on every call of a job with one rank on each node.
    if (!has_shared_nodes(table)) return;
    result.obstacle = options.mpich_device_tree.empty()
                          ? "the table needs a second file, which is made from the tree of MPICH's "
                            "ch4 device; name MPICH's libmpi.so with --mpich-tree"
                          : needs_companion;
    return;
  }
  Json tree = parse_tree(options.mpich_device_tree, "the selection tree of MPICH's device");
  for (const Collective collective : split) {
    const bool is_rooted = collective == Collective::reduce || collective == Collective::bcast;
    const std::string flat = fmt::format("composition=MPIDI_{}_intra_composition_{}",
                                         capitalised(collective), is_rooted ? "gamma" : "beta");
    Json& entry = entry_of(tree, collective);
    entry = rules_node(
        table, collective, [&](const Choice&) { return branch(flat); }, entry);
  }
  const std::string path = options.path + ".ch4";
  result.companions[path] = to_text(tree, 1);
  result.environment["MPIR_CVAR_CH4_COLL_SELECTION_TUNING_JSON_FILE"] = path;
}

}  // namespace
}  // namespace collcast::mpich

namespace collcast {

ExportedTable write_mpich(const SelectionTable& table, const ExportOptions& options) {
  Json tree = mpich::parse_tree(options.mpich_tree, "MPICH's selection tree");
  for (const Collective collective : changed_collectives(table)) {
    Json& entry = mpich::entry_of(tree, collective);
    const auto leaf_for = [&](const Choice& choice) {
      return mpich::algorithm_leaf(table, collective, choice);
    };
    entry = mpich::rules_node(table, collective, leaf_for, entry);
  }
  ExportedTable result{.text = to_text(tree, 1),
                       .environment = {{"MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE", options.path}},
                       .notes = {"the file replaces MPICH's whole tree, so it suits only the "
                                 "version whose tree it was made from"}};
  mpich::get_past_device(table, options, result);
  return result;
}

}  // namespace collcast
