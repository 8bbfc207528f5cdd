#include "cli/commands/command.hpp"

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

nlohmann::json Flag::value_of(const std::string& word) const {
  if (type != Type::integer && type != Type::number) return word;
  if (const std::optional<double> number = to_number(word)) return *number;
  throw FieldError("", name, "\"" + word + "\" is not a number");
}

void Context::name_machine(const std::string& name, Machine machine) {
  machines_[name] = {std::make_shared<const Machine>(std::move(machine))};
  names_.push_back(name);
}

std::shared_ptr<const Machine> Context::machine(const Field& field) {
  if (field.json().is_object()) return std::make_shared<const Machine>(read_machine(field));
  const std::string name = field.text();
  {
    const std::scoped_lock lock(lock_);
    const auto known = machines_.find(name);
    if (known != machines_.end() &&
        (!known->second.modified || known->second.modified == modification_time(name)))
      return known->second.machine;
  }
  const bool may_read = may_read_files();
  if (!may_read && !is_machine_preset(name)) {
    std::vector<std::string> names = machine_presets();
    names.insert(names.end(), names_.begin(), names_.end());
    field.fail(std::string("over HTTP a machine cannot be a path: send its JSON, or name a preset "
                           "or a machine that the server was started with; ") +
               unknown_name("machine", name, names).what());
  }
  constexpr std::size_t most_kept = 256;
  const Loaded loaded{
      std::make_shared<const Machine>(
          !is_api() ? load_machine(name) : field.parsed(may_read ? load_machine : preset_machine)),
      may_read ? modification_time(name) : std::nullopt};
  const std::scoped_lock lock(lock_);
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
  if (!may_read_files())
    field.fail(R"(over HTTP a file cannot be named; send {"name": ..., "text": ...})");
  if (field.text() == "-" && caller_ == Caller::command_line)
    return {"standard input", read_text_file("/dev/stdin")};
  return {field.text(), read_text_file(field.text())};
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all = [] {
    std::vector<Command> listed;
    std::string job;
    const auto add = [&](Command command, const char* table = "") -> Command& {
      command.job = job;
      command.table = table;
      return listed.emplace_back(std::move(command));
    };
    job = "Make MPI run faster";
    add(profile_command(), "calls").table_is_aside = true;
    listed.back().is_interactive = true;
    add(tune_command());
    add(run_command()).is_interactive = true;
    add(select_command());
    add(audit_command(), "findings");
    add(advise_command());
    job = "Measure and check a machine";
    add(probe_command());
    add(import_command(), "measurements");
    add(fit_command(), "models").table_is_aside = true;
    add(validate_command(), "comparisons");
    add(diagnose_command(), "verdicts");
    job = "Forecast and compare designs";
    add(predict_command(), "predictions");
    add(whatif_command(), "collectives");
    add(spmv_command(), "candidates");
    add(machine_command());
    add(presets_command(), "presets");
    add(report_command());
    job = "Study algorithms";
    add(algorithms_command(), "algorithms");
    add(schedule_command(), "traffic");
    job = "Use from other programs";
    add(api_command()).is_interactive = true;
    add(serve_command()).is_interactive = true;
    add(manual_command());
    return listed;
  }();
  return all;
}

}  // namespace collcast::cli
