#include <fmt/format.h>

#include "collectives/libraries/openmpi/table/parts.hpp"

namespace collcast::openmpi {
namespace {

/// han's own rules, which say who serves a call. Its sizes are one rank's, as ours are.
std::string hand_over_text(const SelectionTable& table, const std::vector<Collective>& collectives,
                           const ExportOptions& options) {
  const auto blocks = gapless_blocks(table);
  std::string text = fmt::format(
      "# {}\n# han passes to tuned the calls that tuned has a rule for.\n{} # collectives\n",
      credit_line(options), collectives.size());
  for (const Collective collective : collectives) {
    text += fmt::format("\n{}\n1 # levels\nglobal_communicator\n{} # communicator sizes\n",
                        name_of(collective), blocks.at(collective).size());
    for (const Block& block : blocks.at(collective)) {
      Block servers;
      for (const Rule& rule : block.rules)
        servers.append({rule.from_bytes, {rule.choice.is_default() ? "han" : "tuned"}});
      text +=
          fmt::format("{} # ranks and more\n{} # rules\n", block.from_ranks, servers.rules.size());
      for (const Rule& rule : servers.rules)
        text += fmt::format("{} {}\n", rule.from_bytes, rule.choice.algorithm);
    }
  }
  return text;
}

void get_past_han(const SelectionTable& table, const ExportOptions& options,
                  ExportedTable& result) {
  std::vector<Collective> served = changed_collectives(table);
  if (served.empty() || !has_shared_nodes(table)) return;
  if (table.library.version < first_with_han) {
    result.notes.push_back("this table is for " + table.library.title() +
                           "; from 5.0 the defaults split a call by node and pass over these "
                           "rules, so there select with --library openmpi:5.0");
  }
  std::erase_if(served, [&](Collective each) { return !han_serves(table.library, each); });
  if (served.empty()) return;
  if (!options.allows_companions) {
    result.obstacle = needs_companion;
    return;
  }
  const std::string path = options.path + ".han";
  result.companions[path] = hand_over_text(table, served, options);
  result.environment["OMPI_MCA_coll_han_use_dynamic_file_rules"] = "1";
  result.environment["OMPI_MCA_coll_han_dynamic_rules_filename"] = path;
}

/// Before 5.0 the component serves none of these. Given such a name, it turns every collective on.
bool ucc_serves(const Library& library, Collective collective) {
  using enum Collective;
  return library.version >= first_with_han ||
         (collective != gather && collective != scatter && collective != reduce_scatter);
}

/// Neither has a model here, so only timings with and without them can show a gain.
void get_past_offload(const SelectionTable& table, const ExportOptions& options,
                      ExportedTable& result) {
  const std::vector<Collective> ruled = changed_collectives(table);
  if (ruled.empty()) return;
  std::vector<std::string> changed;
  for (const Collective collective : ruled) {
    if (ucc_serves(table.library, collective)) changed.push_back(name_of(collective));
  }
  if (options.outranked_by.empty()) {
    result.notes.emplace_back(
        "where hcoll or UCC is on, it takes calls before these rules can; `collcast tune` finds "
        "that out, and turns it off only for a measured gain");
  }
  if (std::ranges::count(options.outranked_by, "ucc") > 0 && !changed.empty()) {
    result.environment["OMPI_MCA_coll_ucc_cts"] = "^" + join(changed, ",");
    result.notes.push_back(
        "UCC would take calls before these rules, so it is turned off for every " +
        join(changed, " and "));
  }
  if (std::ranges::count(options.outranked_by, "hcoll") > 0) {
    result.environment["OMPI_MCA_coll_hcoll_enable"] = "0";
    result.notes.emplace_back(
        "hcoll would take calls before these rules, so it is turned off, which holds for every "
        "collective; time your program with and without the table");
  }
}

}  // namespace

ExportedTable activation_for(const SelectionTable& table, const ExportOptions& options) {
  ExportedTable result{
      .environment = {{"OMPI_MCA_coll_tuned_use_dynamic_rules", "1"},
                      {"OMPI_MCA_coll_tuned_dynamic_rules_filename", options.path}},
      .notes = {"every node must see the file at that path; Open MPI ignores a file that it cannot "
                "read, in silence"}};
  get_past_han(table, options, result);
  get_past_offload(table, options, result);
  return result;
}

}  // namespace collcast::openmpi
