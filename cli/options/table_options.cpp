#include "cli/options/table_options.hpp"

#include <fmt/format.h>

#include <climits>
#include <cstdio>
#include <filesystem>

#include "cli/launching/launch.hpp"
#include "cli/options/options.hpp"
#include "collectives/tables/format.hpp"
#include "collectives/tables/premises.hpp"
#include "models/atomic_file.hpp"

namespace collcast::cli {
namespace {

namespace fs = std::filesystem;

/// The files that the loader would map for `program`; none if it is a script or static.
std::vector<fs::path> libraries_of(const std::string& program) {
  const std::string command = "ldd -- " + shell_word(program) + " 2>/dev/null";
  // NOLINTNEXTLINE(bugprone-command-processor): the one word that comes from the user is quoted.
  const std::unique_ptr<FILE, int (*)(FILE*)> listing(popen(command.c_str(), "r"), pclose);
  std::vector<fs::path> libraries;
  std::array<char, PATH_MAX> line{};
  while (listing && std::fgets(line.data(), line.size(), listing.get()) != nullptr) {
    const std::string_view text(line.data());
    const std::size_t first = text.find("=> /");
    if (first != std::string_view::npos)
      libraries.emplace_back(text.substr(first + 3, text.rfind(" (") - first - 3));
  }
  return libraries;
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

/// What a program is linked with comes first, because that is the version that will load the table.
std::vector<fs::path> files_to_search(const Format& format,
                                      const std::vector<std::string>& programs) {
  std::vector<fs::path> files;
  std::vector<fs::path> folders;
  for (const std::string& program : programs) {
    std::ranges::copy_if(
        libraries_of(program), std::back_inserter(files), [&](const fs::path& library) {
          return std::ranges::count(format.library_files, library.filename().native()) > 0;
        });
    if (fs::path(program).has_parent_path())
      folders.push_back(fs::path(program).parent_path() / ".." / "lib");
  }
  files.insert(files.end(), programs.begin(), programs.end());
  std::ranges::copy(library_folders(), std::back_inserter(folders));
  for (const fs::path& folder : folders) {
    for (const std::string_view name : format.library_files) files.push_back(folder / name);
  }
  return files;
}

void find_built_in(const Format& format, const Field& options, const Context& context,
                   const std::vector<std::string>& programs, ExportOptions& exporting) {
  if (const auto given = options.find("mpich_tree")) {
    if (context.is_api()) {
      exporting.mpich_tree = context.input(*given).text;
    } else if (!format.take_built_in(given->text(), exporting)) {
      given->fail(given->text() + " is missing, or holds no MPICH selection tree");
    }
    return;
  }
  for (const fs::path& file : files_to_search(format, programs)) {
    if (format.take_built_in(file, exporting)) return;
  }
  throw Error(
      "an MPICH table replaces the library's whole tree, and no MPICH was found to take it from; "
      "name its libmpi.so or generic.json with --mpich-tree");
}

std::vector<std::string> companion_paths(const ExportedTable& table) {
  std::vector<std::string> paths;
  paths.reserve(table.companions.size());
  for (const auto& companion : table.companions) paths.push_back(companion.first);
  return paths;
}

std::vector<std::string> mpirun_arguments(const SelectionTable& table,
                                          const ExportedTable& exported) {
  return implementation_of(table.library).forwarding_arguments("mpirun", exported.environment);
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
                "Keep the default unless a choice beats it by this fraction (default: "
                "unless a gain is all but sure)"},
               assume_flag(),
               {"same_sums", toggle,
                "Leave reductions alone, so that floating-point sums keep their last bits"},
               {"mpich_tree", input,
                "MPICH's libmpi.so or generic.json (default: the one on the library path)"}};
}

SelectOptions read_select_options(const Field& options) {
  nlohmann::json job = nlohmann::json::object();
  for (const char* key : {"library", "datatype", "op", "placement", "model"}) {
    if (const auto field = options.find(key)) job[key] = field->text();
  }
  if (const auto groups = options.find("groups")) job["groups"] = groups->json();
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
  selection.assumed = read_premises(options);
  selection.keeps_sums = is_set(options, "same_sums");
  return selection;
}

ExportOptions read_export_options(const Field& options, TableFormat format, const Context& context,
                                  const std::string& machine_name,
                                  const std::vector<std::string>& programs) {
  ExportOptions exporting{.machine_name = machine_name};
  options.read_named("datatype", exporting.datatype);
  if (const auto output = options.find("output")) {
    exporting.path = fs::absolute(output->text());
    std::error_code ignored;
    exporting.allows_companions = !context.is_api() && !fs::is_other(exporting.path, ignored);
  }
  if (const auto path = options.find("path")) {
    if (options.find("output")) path->fail("-o names the table's path already; leave this out");
    // Only a reply in JSON can carry a second file.
    exporting.path = path->text();
    exporting.allows_companions = context.replies_in_json();
  }
  if (format == TableFormat::nccl && context.may_read_files()) {
    const auto plugin = module_near(fs::read_symlink("/proc/self/exe"), exporting.nccl_plugin);
    exporting.nccl_plugin = plugin.value_or(exporting.nccl_plugin);
  }
  if (format == TableFormat::plan && context.may_read_files()) {
    const auto library =
        module_near(programs.empty() ? fs::read_symlink("/proc/self/exe") : fs::path(programs[0]),
                    exporting.preloaded_library);
    exporting.preloaded_library = library.value_or(exporting.preloaded_library);
  }
  if (format_of(format).take_built_in != nullptr)
    find_built_in(format_of(format), options, context, programs, exporting);
  return exporting;
}

void write_companions(const ExportedTable& table) {
  for (const auto& [path, text] : table.companions) write_whole_file(path, text);
}

void write_table_files(const ExportedTable& table, const std::string& path) {
  write_companions(table);
  write_whole_file(path, table.text);
}

Reply reply_with_table(const SelectionTable& table, const ExportedTable& exported,
                       TableFormat format) {
  Reply reply{.json = Json::parse(export_table(table, TableFormat::json).text),
              .document = exported.text,
              .document_is_result = true,
              .warnings = exported.notes};
  Json further = Json::object();
  for (const auto& [premise, factor] : table.further_gains) further[name_of(premise)] = factor;
  reply.json.update(
      {{"format", name_of(format)},
       {"table", exported.text},
       {"further_gains", further},
       {"environment", exported.environment},
       {"mpirun_arguments", mpirun_arguments(table, exported)},
       {"companions", companion_paths(exported)},
       {"companion_texts", exported.companions},
       {"activate", exported.activation.empty() ? Json() : Json(exported.activation)}});
  return reply;
}

std::string describe_activation(const SelectionTable& table, const ExportedTable& exported) {
  if (exported.activation.empty()) return "";
  const std::vector<std::string> forwarding = mpirun_arguments(table, exported);
  const std::vector<std::string> companions = companion_paths(exported);
  return "To use them:\n  " + exported.activation + "\n" +
         (forwarding.empty() ? "" : "  mpirun " + join(forwarding, " ") + " ...\n") +
         (companions.empty() ? "" : "Keep " + join(companions, " and ") + " with the table.\n");
}

std::string describe_assumptions(const SelectionTable& table) {
  const Premises needed = premises_of_table(table);
  std::string text = needed.empty()
                         ? ""
                         : fmt::format("The rules are right only for programs in which {}.\n",
                                       describe_premises(needed));
  for (const auto& [premise, factor] : table.further_gains) {
    constexpr double least_shown = 1.005;
    text +=
        factor < least_shown
            ? fmt::format("--assume {} would gain no more.\n", name_of(premise))
            : fmt::format("--assume {} would gain about {:.2f}× more in the collectives, if {}.\n",
                          name_of(premise), factor, describe_premises({premise}));
  }
  return text;
}

}  // namespace collcast::cli
