#include "probes/logs/profile.hpp"

#include "models/files/csv.hpp"
#include "models/files/json_document.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

constexpr const char* needs_amount = "an entry needs time_s or calls";
constexpr const char* one_per_node = "ranks per node: 1 where the profile does not say";

/// Nothing, with a warning, for an MPI call that has no model. Any other unknown name is an error.
std::optional<Collective> collective_named(const std::string& name, Profile& profile) {
  std::string key = name_key(name);
  if (key.starts_with("mpi")) key.erase(0, 3);
  const bool is_variant = (key.ends_with('v') || key.ends_with('w')) &&
                          find_named<Collective>(key.substr(0, key.size() - 1));
  const bool is_nonblocking = key.starts_with('i') && find_named<Collective>(key.substr(1));
  if (!is_variant && !is_nonblocking && key != "scan" && key != "exscan" &&
      key != "reducescatterblock")
    return parse_named<Collective>(name);
  add_once(profile.warnings, "there is no model for " + name + ", so its time stays as it is");
  return std::nullopt;
}

/// People add remarks of their own, but a misspelt field should not pass in silence.
void warn_of_others(const Field& object, const std::vector<std::string>& keys, Profile& profile) {
  constexpr std::size_t most_warnings = 20;
  if (!object.json().is_object() || profile.warnings.size() >= most_warnings) return;
  try {
    object.allow_only(keys);
  } catch (const FieldError& error) {
    profile.warnings.push_back(std::string("passed over: ") + error.what());
  }
}

Profile read_json_profile(const Field& root) {
  const nlohmann::json& json = root.json();
  Profile profile{root.source()};
  if (json.is_object()) {
    warn_of_others(root, {"total_s", "collectives"}, profile);
    root.read_number("total_s", profile.total_s, 1e-9);
  }
  for (const Field& item : (json.is_object() ? root["collectives"] : root).items()) {
    warn_of_others(item, {"collective", "bytes", "ranks", "ranks_per_node", "calls", "time_s"},
                   profile);
    const std::optional<Collective> collective = item["collective"].parsed(
        [&](const std::string& name) { return collective_named(name, profile); });
    if (!collective) continue;
    ProfileEntry entry{*collective, collective == Collective::barrier ? 0 : item["bytes"].bytes(),
                       item["ranks"].count()};
    item.read_count("ranks_per_node", entry.ranks_per_node);
    item.read_number("calls", entry.calls);
    item.read_number("time_s", entry.time_s);
    if (!entry.calls && !entry.time_s) item.fail(needs_amount);
    if (!item.find("ranks_per_node")) add_once(profile.assumed, one_per_node);
    profile.entries.push_back(entry);
  }
  return profile;
}

Profile read_csv_profile(std::string_view text, const std::string& source) {
  const CsvTable table(text, source,
                       {{"collective"},
                        {"bytes", "size"},
                        {"ranks"},
                        {"ranks_per_node", "ppn"},
                        {"calls", "count"},
                        {"time_s", "time_seconds"},
                        {"total_s"}},
                       [](const CsvTable& header) { return header.has("collective"); });
  if (!table.found())
    throw InputError({source},
                     "this is not a profile: collcast reads mpiP reports, JSON, and CSV with the "
                     "columns collective,bytes,ranks,ranks_per_node,time_s");
  Profile profile{source};
  table.for_each_row([&](const CsvTable::Row& row) {
    const auto amount = [&](const char* column) {
      const std::optional<double> value =
          row.has(column) ? std::optional(row.number(column)) : std::nullopt;
      if (value && (*value < 0 || *value > Field::largest_number))
        throw InputError(row.where, std::string(column) + " is negative or impossibly large");
      return value;
    };
    if (amount("total_s") > 0) profile.total_s = amount("total_s");
    std::optional<Collective> collective;
    try {
      collective = collective_named(row.text("collective"), profile);
    } catch (const Error& error) {
      throw InputError(row.where, error.what());
    }
    if (!collective) return;
    const ProfileEntry entry{*collective,
                             collective == Collective::barrier ? 0 : row.bytes("bytes"),
                             static_cast<Rank>(row.integer("ranks", 1, max_ranks)),
                             row.has("ranks_per_node")
                                 ? static_cast<Rank>(row.integer("ranks_per_node", 1, max_ranks))
                                 : 1,
                             amount("calls"),
                             amount("time_s")};
    if (!entry.calls && !entry.time_s) throw InputError(row.where, needs_amount);
    if (!row.has("ranks_per_node")) add_once(profile.assumed, one_per_node);
    profile.entries.push_back(entry);
  });
  return profile;
}

}  // namespace

Profile read_profile(std::string_view text, const std::string& source) {
  if (text.find("@--- MPI Time") != std::string_view::npos ||
      text.find("@ mpiP") != std::string_view::npos)
    return read_mpip(without_styling(text), source);
  const char opening = opening_of(text);
  return opening == '{' || opening == '[' ? read_json(text, source, read_json_profile)
                                          : read_csv_profile(without_styling(text), source);
}

}  // namespace collcast
