#include "cli/command.hpp"

#include <filesystem>

#include "data/presets.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

std::optional<std::int64_t> modification_time(const std::string& path) {
  std::error_code missing;
  const auto time = std::filesystem::last_write_time(path, missing);
  return missing ? std::nullopt : std::optional<std::int64_t>(time.time_since_epoch().count());
}

}  // namespace

std::string flag_for(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

void Context::name_machine(const std::string& name, Machine machine) {
  machines_[name] = {std::make_shared<const Machine>(std::move(machine))};
  names_.push_back(name);
}

std::shared_ptr<const Machine> Context::machine(const Field& field) {
  if (field.json().is_object()) return std::make_shared<const Machine>(read_machine(field));
  const std::string name = field.text();
  const std::scoped_lock lock(lock_);
  const auto known = machines_.find(name);
  if (known != machines_.end() &&
      (!known->second.modified || known->second.modified == modification_time(name)))
    return known->second.machine;
  const bool may_read = caller_ != Caller::network;
  if (!may_read && !is_machine_preset(name)) {
    std::vector<std::string> names = machine_presets();
    names.insert(names.end(), names_.begin(), names_.end());
    field.fail(std::string("over HTTP a machine is inline, a preset or one named at start-up; ") +
               unknown_name("machine", name, names).what());
  }
  constexpr std::size_t most_kept = 256;
  Loaded loaded{
      std::make_shared<const Machine>(
          !is_api() ? load_machine(name) : field.parsed(may_read ? load_machine : preset_machine)),
      may_read ? modification_time(name) : std::nullopt};
  if (machines_.size() < most_kept + names_.size()) machines_[name] = loaded;
  return loaded.machine;
}

Context::Input Context::input(const Field& field) const {
  if (field.json().is_object()) {
    field.allow_only({"name", "text"});
    Input input{"inline", field["text"].text()};
    field.read_text("name", input.name);
    return input;
  }
  if (caller_ == Caller::network)
    field.fail(R"(over HTTP a file cannot be named; send {"name": ..., "text": ...})");
  return {field.text(), read_text_file(field.text())};
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all = {
      probe_command(),    import_command(),  fit_command(),      machine_command(),
      presets_command(),  predict_command(), validate_command(), algorithms_command(),
      schedule_command(), select_command(),  profile_command(),  tune_command(),
      audit_command(),    advise_command(),  whatif_command(),   spmv_command(),
      report_command(),   api_command(),     serve_command(),    manual_command()};
  return all;
}

}  // namespace collcast::cli
