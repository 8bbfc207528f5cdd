#pragma once

#include <string>
#include <vector>

#include "models/change.hpp"
#include "models/machine.hpp"

namespace collcast {

/// What `fit` takes unidentified parameters from, unless told otherwise.
constexpr const char* default_base = "generic";

std::vector<std::string> machine_presets();
std::vector<std::string> in_network_presets();
bool is_machine_preset(const std::string& name);

Machine preset_machine(const std::string& name);

/// Reads a machine file or, if there is no such file, takes the preset of that name.
Machine load_machine(const std::string& path_or_preset);

Switches preset_switches(const std::string& name);

/// Gives the machine the reducing switches of a preset, in place of any that it has.
void add_in_network_preset(Machine& machine, const std::string& name);

}  // namespace collcast
