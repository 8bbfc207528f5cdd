#include "data/presets.hpp"

#include <filesystem>

#include "data/embedded.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

constexpr const char* machine_folder = "presets";
constexpr const char* in_network_folder = "presets/in-network";

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& file : embedded_files()) {
    const std::filesystem::path path(file.first);
    if (path.parent_path() == folder) names.push_back(path.stem());
  }
  return names;
}

std::string_view preset_text(const std::string& folder, const std::string& name, const char* what) {
  const auto file = embedded_files().find(folder + "/" + lower_case(name) + ".json");
  if (file == embedded_files().end()) throw unknown_name(what, name, names_in(folder));
  return file->second;
}

}  // namespace

std::vector<std::string> machine_presets() { return names_in(machine_folder); }
std::vector<std::string> in_network_presets() { return names_in(in_network_folder); }

bool is_machine_preset(const std::string& name) {
  return std::ranges::count(machine_presets(), lower_case(name)) > 0;
}

Machine preset_machine(const std::string& name) {
  return parse_machine(preset_text(machine_folder, name, "preset"), name);
}

Machine load_machine(const std::string& path_or_preset) {
  std::error_code ignored;
  const bool is_file = std::filesystem::exists(path_or_preset, ignored) &&
                       !std::filesystem::is_directory(path_or_preset, ignored);
  if (is_file || path_or_preset.find_first_of("./") != std::string::npos)
    return parse_machine(read_text_file(path_or_preset), path_or_preset);
  return parse_machine(preset_text(machine_folder, path_or_preset, "machine file or preset"),
                       path_or_preset);
}

Switches preset_switches(const std::string& name) {
  return parse_switches(preset_text(in_network_folder, name, "in-network preset"), name);
}

void add_in_network_preset(Machine& machine, const std::string& name) {
  Change{.switches = preset_switches(name)}.apply_to(machine);
}

}  // namespace collcast
