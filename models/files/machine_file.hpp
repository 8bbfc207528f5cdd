#pragma once

#include <nlohmann/json_fwd.hpp>

#include "models/change.hpp"
#include "models/machine.hpp"

// The machine format; data/schemas/machine.schema.json describes it.
namespace collcast {

class Field;

constexpr const char* machine_format = "collcast-machine";
constexpr int machine_version = 3;

Machine read_machine(const Field& root);
Machine parse_machine(std::string_view text, const std::string& source);
nlohmann::ordered_json machine_to_json(const Machine& machine);
std::string machine_to_text(const Machine& machine);

/// The reducing switches of `text`, which has only a machine file's `in_network` and `trust`.
Switches parse_switches(std::string_view text, const std::string& source);

}  // namespace collcast
