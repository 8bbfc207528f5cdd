#include <fmt/format.h>

#include <set>

#include "models/call.hpp"
#include "models/files/csv.hpp"
#include "models/files/json_document.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/import.hpp"
#include "probes/logs/profile_readers.hpp"

namespace collcast {
namespace {

constexpr std::size_t most_warnings = 20;
constexpr const char* one_per_node = "ranks per node: 1 where the profile does not say";

/// Nothing for an MPI call that has no model. Any other unknown name is an error.
std::optional<Collective> collective_named(const std::string& name) {
  static const std::set<std::string> others = {"scan",     "exscan",  "reducescatterblock",
                                               "send",     "ssend",   "recv",
                                               "sendrecv", "probe",   "wait",
                                               "waitall",  "waitany", "waitsome",
                                               "test",     "testall", "testany",
                                               "testsome"};
  if (const auto known = find_named<Collective>(name)) return known;
  const auto is_call = [](const std::string& key) {
    return others.contains(key) || find_named<Collective>(key) ||
           ((key.ends_with('v') || key.ends_with('w')) &&
            find_named<Collective>(key.substr(0, key.size() - 1)));
  };
  const std::string key = name_key(name);
  if (key.starts_with("mpi") || is_call(key) || (key.starts_with('i') && is_call(key.substr(1))))
    return std::nullopt;
  return parse_named<Collective>(name);
}

/// What is wrong with an entry's amounts, or null.
const char* fault_in(const ProfileEntry& entry) {
  // A spreadsheet may have rounded the two differently.
  constexpr double rounding = 1.005;
  if (!entry.calls && !entry.time_s) return "an entry needs time_s or calls";
  if (entry.wait_s && !entry.time_s) return "wait_s is a part of time_s, which is missing";
  if (entry.wait_s && *entry.wait_s > rounding * entry.time_s.value_or(0))
    return "wait_s is a part of time_s, and cannot be larger";
  return nullptr;
}

/// People add remarks of their own, but a misspelt field should not pass in silence.
void warn_of_others(const Field& object, const std::vector<std::string>& keys, Profile& profile) {
  if (!object.json().is_object() || profile.warnings.size() >= most_warnings) return;
  try {
    object.allow_only(keys);
  } catch (const FieldError& error) {
    profile.warnings.push_back(std::string("passed over: ") + error.what());
  }
}

void read_json_entry(const Field& item, Profile& profile) {
  warn_of_others(
      item,
      {"collective", "bytes", "ranks", "ranks_per_node", "calls", "time_s", "wait_s", "span_s",
       "datatype", "op", "commutes", "placement", "name", "same_datatypes", "groups"},
      profile);
  const Field name =
      item.find("collective") || !item.find("name") ? item["collective"] : item["name"];
  const std::optional<Collective> collective = name.parsed(collective_named);
  ProfileEntry entry;
  item.read_number("calls", entry.calls);
  item.read_number("time_s", entry.time_s);
  item.read_named("op", entry.op);
  if (const auto commutes = item.find("commutes"); commutes && !commutes->flag())
    entry.op = Op::noncommutative;
  if (!collective) {
    profile.unmodelled.push_back(
        {name.text(), entry.calls, entry.time_s, entry.op != Op::noncommutative});
    return;
  }
  entry.collective = *collective;
  entry.bytes = collective == Collective::barrier ? 0 : item["bytes"].bytes();
  entry.ranks = item["ranks"].count();
  item.read_count("ranks_per_node", entry.ranks_per_node);
  item.read_count("groups", entry.groups);
  item.read_number("wait_s", entry.wait_s);
  item.read_number("span_s", entry.span_s);
  item.read_text("datatype", entry.datatype);
  item.read_named("placement", entry.placement);
  if (const auto same = item.find("same_datatypes"); !same || !same->flag())
    profile.mixed_datatypes.insert(entry.collective);
  if (const char* const fault = fault_in(entry)) item.fail(fault);
  if (!item.find("ranks_per_node")) add_once(profile.assumed, one_per_node);
  profile.entries.push_back(entry);
}

Profile read_json_profile(const Field& root) {
  Profile profile{root.source()};
  const bool is_object = root.json().is_object();
  if (is_object) {
    warn_of_others(root,
                   {"total_s", "collectives", "calls", "unmodelled", "library", "host", "warnings",
                    "assumed", "partial"},
                   profile);
    root.read_number("total_s", profile.total_s, 1e-9);
    root.read_text("library", profile.library);
    root.read_text("host", profile.host);
    if (const auto partial = root.find("partial")) profile.is_partial = partial->flag();
    for (const Field& item : root.items_of("unmodelled")) read_json_entry(item, profile);
  }
  // `collcast profile --json` calls the list `calls`.
  const char* const list = is_object && root.find("calls") ? "calls" : "collectives";
  for (const Field& item : (is_object ? root[list] : root).items()) read_json_entry(item, profile);
  return profile;
}

std::optional<bool> answer_in(const CsvTable::Row& row, const std::string& column) {
  const std::string answer = name_key(row.text(column));
  if (answer.empty()) return std::nullopt;
  if (answer == "no" || answer == "false" || answer == "0") return false;
  if (answer == "yes" || answer == "true" || answer == "1") return true;
  throw InputError(row.where, column + " must be yes or no");
}

std::optional<Op> op_in(const CsvTable::Row& row) {
  if (answer_in(row, "commutes") == false) return Op::noncommutative;
  return row.has("op") ? std::optional(row.named<Op>("op")) : std::nullopt;
}

void read_csv_entry(const CsvTable::Row& row, Profile& profile) {
  const auto amount = [&](const std::string& column) -> std::optional<double> {
    if (!row.has(column)) return std::nullopt;
    const double value = column == "calls" ? row.count(column) : row.number(column);
    if (value < 0 || value > Field::largest_number)
      throw InputError(row.where, column + " is negative or impossibly large");
    return value;
  };
  const auto count = [&](const char* column) {
    return static_cast<Rank>(row.integer(column, 1, max_ranks));
  };
  if (amount("total_s") > 0) profile.total_s = amount("total_s");
  if (row.has("library")) profile.library = row.text("library");
  if (row.has("host")) profile.host = row.text("host");
  // A row that does not say may have been added by hand, so the run is then not known to be whole.
  const bool is_first = profile.entries.empty() && profile.unmodelled.empty();
  if (const auto partial = answer_in(row, "partial"); is_first || partial != false)
    profile.is_partial = partial;
  if (row.has("warning") && profile.warnings.size() < most_warnings)
    add_once(profile.warnings, row.text("warning"));
  std::optional<Collective> collective;
  try {
    collective = collective_named(row.text("collective"));
  } catch (const Error& error) {
    throw InputError(row.where, error.what());
  }
  // A training job's sends between pipeline stages. MPI's own names have no one size or partner.
  if (const std::string key = name_key(row.text("collective"));
      (key == "send" || key == "sendrecv") && row.has("bytes") && row.has("ranks") &&
      row.text("ranks") == "2")
    collective = Collective::pingpong;
  if (!collective) {
    profile.unmodelled.push_back({row.text("collective"), amount("calls"), amount("time_s"),
                                  op_in(row) != Op::noncommutative});
    return;
  }
  const ProfileEntry entry{
      *collective,
      collective == Collective::barrier ? 0 : row.bytes("bytes"),
      count("ranks"),
      row.has("ranks_per_node") ? count("ranks_per_node") : 1,
      amount("calls"),
      amount("time_s"),
      amount("wait_s"),
      amount("span_s"),
      row.text("datatype"),
      op_in(row),
      row.has("placement") ? row.named<Placement>("placement") : Placement::block,
      row.has("groups")
          ? std::optional(static_cast<Rank>(row.integer("groups", 1, max_groups_at_once)))
          : std::nullopt};
  if (const char* const fault = fault_in(entry)) throw InputError(row.where, fault);
  if (answer_in(row, "same_datatypes") != true) profile.mixed_datatypes.insert(entry.collective);
  if (!row.has("ranks_per_node")) add_once(profile.assumed, one_per_node);
  profile.entries.push_back(entry);
}

Profile read_csv_profile(std::string_view text, const std::string& source) {
  const CsvTable table(text, source,
                       {{"collective"},
                        {"bytes", "size"},
                        {"ranks"},
                        {"ranks_per_node", "ppn"},
                        {"calls", "count"},
                        {"time_s", "time_seconds"},
                        {"total_s"},
                        {"wait_s"},
                        {"span_s"},
                        {"datatype"},
                        {"op"},
                        {"commutes"},
                        {"placement"},
                        {"library"},
                        {"host"},
                        {"warning"},
                        {"same_datatypes"},
                        {"partial"},
                        {"groups"}},
                       [](const CsvTable& header) { return header.has("collective"); });
  if (!table.found())
    throw InputError({source},
                     "this is not a profile: collcast reads PyTorch traces, the reports of mpiP, "
                     "IPM and DeepSpeed, NCCL's COLL lines, JSON, and CSV with the "
                     "columns collective,bytes,ranks,ranks_per_node,time_s");
  Profile profile{source};
  table.for_each_row([&](const CsvTable::Row& row) {
    read_csv_entry(row, profile);
    if (profile.entries.size() + profile.unmodelled.size() > max_profile_rows)
      throw InputError(row.where, fmt::format("the profile has more rows than the limit of {}",
                                              max_profile_rows));
  });
  return profile;
}

/// A call that spans nodes with only some of each node's ranks is as a rule made by the others too.
void infer_groups(Profile& profile) {
  Rank fullest = 1;
  for (const ProfileEntry& entry : profile.entries)
    fullest = std::max(fullest, std::min(entry.ranks, entry.ranks_per_node));
  const bool knows_layouts = std::ranges::count(profile.assumed, one_per_node) == 0;
  for (ProfileEntry& entry : profile.entries) {
    if (!knows_layouts || entry.groups || entry.ranks <= entry.ranks_per_node ||
        2 * entry.ranks_per_node > fullest)
      continue;
    entry.groups = std::min(fullest / entry.ranks_per_node, max_groups_at_once);
    add_once(profile.assumed,
             fmt::format("a node has {} ranks, so {} groups make each call at once that has {} of "
                         "them; if not, give the column `groups`",
                         fullest, *entry.groups, entry.ranks_per_node));
  }
}

}  // namespace

Profile read_profile(std::string_view text, const std::string& source, const ImportOptions& job) {
  const auto has = [&](const char* mark) { return text.find(mark) != std::string_view::npos; };
  if (has("@--- MPI Time") || has("@ mpiP")) return read_mpip(without_styling(text), source);
  if (has("##IPM")) return read_ipm(without_styling(text), source);
  if (has("tput_avg")) return read_deepspeed(without_styling(text), source, job);
  const char opening = opening_of(text);
  Profile profile = has(": opCount ") ? read_nccl_calls(without_styling(text), source, job)
                    : opening == '{' || opening == '['
                        ? read_json(text, source, read_json_profile)
                        : read_csv_profile(without_styling(text), source);
  infer_groups(profile);
  return profile;
}

}  // namespace collcast
