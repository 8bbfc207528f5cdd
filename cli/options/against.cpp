#include "cli/options/against.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/options/options.hpp"
#include "data/presets.hpp"

namespace collcast::cli {
namespace {

/// Both sides answer the same question.
bool may_differ(const Flag& flag) {
  constexpr std::array common = {"against", "collective", "ranks",   "bytes",
                                 "profile", "steps",      "explain", "reference"};
  return std::ranges::count(common, flag.name) == 0;
}

/// Reads `[MACHINE] [--FLAG [VALUE]]...`. Only ` --` ends a value, so a path may hold spaces.
nlohmann::json parse_changes(const std::string& text, const Flags& flags) {
  nlohmann::json changes = nlohmann::json::object();
  const std::string padded = " " + text;
  std::size_t next = padded.find(" --");
  if (const std::string machine(trim(padded.substr(0, next))); !machine.empty())
    changes["machine"] = machine;
  while (next != std::string::npos) {
    const std::size_t begin = next + 1;
    next = padded.find(" --", begin);
    const std::string option = padded.substr(begin, next - begin);
    const std::string name = option.substr(0, option.find_first_of(" ="));
    const auto flag = std::ranges::find(flags, name, &Flag::spelling);
    if (flag == flags.end()) {
      std::vector<std::string> known;
      for (const Flag& each : flags) known.push_back(each.spelling());
      throw unknown_name("option", name, known);
    }
    const std::string value(trim(option.substr(std::min(name.size() + 1, option.size()))));
    const bool is_toggle = flag->type == Flag::Type::toggle;
    if (value.empty() != is_toggle)
      throw Error(name + (is_toggle ? " takes no value" : " needs a value"));
    changes[flag->name] = is_toggle ? nlohmann::json(true) : flag->value_of(value);
  }
  return changes;
}

}  // namespace

Flag against_flag() {
  return {"against",
          Flag::Type::machine,
          "Compare with another machine, other options, or both: ndr, '--oversubscription 1', "
          "'ndr --fat-tree 64'",
          {},
          machine_presets()};
}

std::optional<nlohmann::json> read_against(const Field& options, const Flags& flags) {
  const std::optional<Field> against = options.find("against");
  if (!against) return std::nullopt;
  Flags free_flags;
  std::ranges::copy_if(flags, std::back_inserter(free_flags), may_differ);
  nlohmann::json changes;
  if (against->json().is_string()) {
    changes =
        against->parsed([&](const std::string& text) { return parse_changes(text, free_flags); });
  } else if (against->find("format")) {
    changes["machine"] = against->json();
  } else {
    std::vector<std::string> keys;
    for (const Flag& flag : free_flags) keys.push_back(flag.name);
    against->allow_only(keys);
    changes = against->json();
  }
  if (changes.empty()) against->fail("name a machine, or options that differ");

  nlohmann::json other = options.json();
  other.erase("against");
  if (changes.contains("machine")) {
    for (const Flag& flag : topology_flags()) other.erase(flag.name);
  }
  const auto is_new = [&](const char* key) {
    return changes.contains(key) && !other.contains(key);
  };
  if (std::ranges::any_of(std::array{"fat_tree", "torus", "dragonfly"}, is_new)) {
    for (const char* key :
         {"fat_tree", "oversubscription", "torus", "dragonfly", "routing", "allocation"})
      other.erase(key);
  }
  other.update(changes);
  return other;
}

std::string side_name(const Field& side) {
  if (side.json().is_string()) return side.text();
  const auto name_of_machine = [](const Field& machine) {
    if (machine.json().is_string()) return machine.text();
    std::string name = "the machine given";
    machine.read_text("name", name);
    return name;
  };
  if (side.find("format")) return name_of_machine(side);
  std::vector<std::string> words;
  if (const auto machine = side.find("machine")) words.push_back(name_of_machine(*machine));
  for (const auto& [key, value] : side.json().items()) {
    if (key == "machine") continue;
    words.push_back(flag_for(key));
    if (value.is_string()) words.push_back(value.get<std::string>());
    if (value.is_number()) words.push_back(fmt::format("{}", value.get<double>()));
  }
  return join(words, " ");
}

}  // namespace collcast::cli
