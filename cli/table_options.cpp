#include "cli/table_options.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "cli/options.hpp"
#include "models/atomic_file.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

namespace fs = std::filesystem;

/// MPICH does not install its selection tree, but its library holds it as one string.
std::optional<std::string> tree_in(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  for (std::string text; std::getline(file, text, '\0');) {
    if (text.find("MPIR_Ibcast_") != std::string::npos &&
        text.find("collective=ibcast") != std::string::npos)
      return text.substr(text.find('{'));
  }
  return std::nullopt;
}

/// Where a module, an environment or the system would put the library, in that order.
std::vector<fs::path> library_folders() {
  const auto listed_in = [](const char* variable) {
    const char* const value =
        std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets it.
    return value == nullptr ? std::vector<std::string>() : split(value, ':');
  };
  std::vector<fs::path> folders;
  for (const std::string& folder : listed_in("LD_LIBRARY_PATH")) folders.emplace_back(folder);
  for (const std::string& folder : listed_in("PATH"))
    folders.push_back(fs::path(folder) / ".." / "lib");
  folders.insert(folders.end(),
                 {"/usr/lib/" COLLCAST_LIBRARY_ARCHITECTURE, "/usr/lib64/mpich/lib"});
  return folders;
}

std::string find_mpich_tree(const Field& options, const Context& context,
                            const std::vector<std::string>& programs) {
  if (const auto given = options.find("mpich_tree")) {
    if (context.is_api()) return context.input(*given).text;
    if (std::optional<std::string> tree = tree_in(given->text())) return std::move(*tree);
    given->fail(given->text() + " is missing, or holds no MPICH selection tree");
  }
  std::vector<fs::path> folders = library_folders();
  for (const std::string& program : programs)
    folders.insert(folders.begin(), fs::path(program).parent_path() / ".." / "lib");
  for (const fs::path& folder : folders) {
    for (const char* name : {"libmpi.so.12", "libmpich.so.12"}) {
      if (std::optional<std::string> tree = tree_in(folder / name)) return std::move(*tree);
    }
  }
  throw Error(
      "an MPICH table replaces the library's whole tree, and no MPICH was found to take it from; "
      "name its libmpi.so or generic.json with --mpich-tree");
}

}  // namespace

Flags table_flags() {
  using enum Flag::Type;
  Flags flags = job_flags();
  std::ranges::find(flags, "ppn", &Flag::name)->type = list;
  return flags +
         Flags{{"format",
                text,
                "One of: " + join(all_names<TableFormat>(), ", "),
                {},
                all_names<TableFormat>()},
               {"collectives", text, "A list, or all"},
               {"collective", text, "The same, for one", {}, all_names<Collective>()},
               {"ranks", list, "Job sizes; each one's rules apply up to the next"},
               {"bytes", list, "SMALLEST:LARGEST to search; the outer rules run on beyond them"},
               {"min_gain", number,
                "Keep the default unless a choice beats it by this fraction (default: the "
                "machine's own error)"},
               {"mpich_tree", input,
                "MPICH's libmpi.so or generic.json (default: the one on the library path)"}};
}

SelectOptions read_select_options(const Field& options) {
  nlohmann::json job = nlohmann::json::object();
  for (const char* key : {"library", "datatype", "op", "placement", "model"}) {
    if (const auto field = options.find(key)) job[key] = field->text();
  }
  SelectOptions selection{.job = read_request(Field(job, ""))};
  for (const char* key : {"collective", "collectives"}) {
    if (const auto field = options.find(key)) selection.collectives = read_collectives(*field);
  }
  if (const auto ranks = options.find("ranks")) selection.ranks = read_counts(*ranks);
  if (const auto per_node = options.find("ppn")) selection.ranks_per_node = read_counts(*per_node);
  if (const auto sizes = options.find("bytes")) {
    const auto [smallest, largest] = std::ranges::minmax(read_sizes(*sizes));
    selection.smallest_bytes = std::max<Bytes>(1, smallest);
    selection.largest_bytes = std::max<Bytes>(1, largest);
  }
  options.read_number("min_gain", selection.least_gain);
  return selection;
}

ExportOptions read_export_options(const Field& options, TableFormat format, const Context& context,
                                  const std::string& machine_name,
                                  const std::vector<std::string>& programs) {
  ExportOptions exporting{.machine_name = machine_name};
  options.read_named("datatype", exporting.datatype);
  if (const auto output = options.find("output")) exporting.path = fs::absolute(output->text());
  if (format == TableFormat::mpich)
    exporting.mpich_tree = find_mpich_tree(options, context, programs);
  return exporting;
}

void require_table_inputs(const Field& options, const Context& context,
                          const std::vector<std::string>& programs) {
  std::optional<TableFormat> format;
  if (const auto library = read_select_options(options).job.library)
    format = implementation_of(*library).table_format(*library);
  options.read_named("format", format);
  if (format) read_export_options(options, *format, context, "", programs);
}

std::vector<std::string> write_table_files(const ExportedTable& table, const std::string& path) {
  std::vector<std::string> paths = {path};
  for (const auto& [companion, text] : table.companions) {
    write_whole_file(companion, text);
    paths.push_back(companion);
  }
  write_whole_file(path, table.text);
  return paths;
}

Reply reply_with_table(const SelectionTable& table, TableFormat format,
                       const ExportOptions& options) {
  const ExportedTable exported = export_table(table, format, options);
  Reply reply{.json = Json::parse(export_table(table, TableFormat::json).text),
              .document = exported.text,
              .document_is_result = true,
              .warnings = exported.notes};
  const std::string activation = exported.activation;
  reply.json.update({{"format", name_of(format)},
                     {"table", exported.text},
                     {"environment", exported.environment},
                     {"activate", activation.empty() ? Json() : Json(activation)}});
  reply.text = [=, rules = reply.json["rules"].size()] {
    return fmt::format(
               "{} rules for {}. Expected gain over the default: {:.2f}×, as a geometric mean over "
               "the sizes searched.\n",
               rules, table.library.text(), table.gain) +
           (activation.empty() ? "" : "To use them:\n  " + activation + "\n");
  };
  return reply;
}

}  // namespace collcast::cli
