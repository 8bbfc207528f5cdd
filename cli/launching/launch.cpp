#include "cli/launching/launch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "cli/launching/child_process.hpp"
#include "cli/output/progress_line.hpp"
#include "models/files/measurement_file.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/import.hpp"
#include "probes/stream.hpp"

namespace collcast::cli {

Flags launch_flags() {
  return {{"launcher", Flag::Type::text,
           "How to start an MPI program; the probe's path and arguments are appended (default: "
           "\"mpirun -np 2\")"},
          {"probe", Flag::Type::text,
           "Another build of collcast-probe (default: the one beside collcast)"},
          {"timeout", Flag::Type::number,
           "Seconds after which a launch is stopped (default: 60 more than twice its budget)"}};
}

std::optional<std::string> module_near(const std::filesystem::path& program,
                                       const std::string& file) {
  const std::filesystem::path folder = std::filesystem::canonical(program).parent_path();
  for (const std::filesystem::path& place : {folder, folder.parent_path() / "lib" / "collcast"}) {
    if (access((place / file).c_str(), R_OK) == 0) return place / file;
  }
  return std::nullopt;
}

Environment launch_environment(Environment more) {
  // In a container the user is often root, whom some launchers otherwise refuse.
  if (geteuid() != 0) return more;
  for (const Implementation* const library : implementations())
    more.merge(library->root_environment());
  return more;
}

ProbeLauncher::ProbeLauncher(const Field& options, const std::string& usual)
    : command_(split_command(usual)),
      probe_(std::filesystem::read_symlink("/proc/self/exe").replace_filename("collcast-probe")) {
  if (const auto launcher = options.find("launcher")) command_ = launcher->parsed(split_command);
  options.read_text("probe", probe_);
  options.read_number("timeout", timeout_s_);
  probe_ = std::filesystem::absolute(probe_);
  if (access(probe_.c_str(), X_OK) != 0) {
    throw Error(
        "there is no probe at " + probe_ +
        "; build one with your MPI (cmake -DCOLLCAST_PROBE_ONLY=ON) and name it with --probe");
  }
}

Library ProbeLauncher::library() const {
  constexpr double patience_s = 60;
  std::string description;
  const Ending ending = run_program({probe_, "--library"}, {}, {patience_s},
                                    [&](std::string_view text) { description += text; });
  if (!ending.is_success())
    throw Error(probe_ +
                " cannot say here which MPI library it has; load that library's module, or give "
                "--library");
  return recognise_library(description);
}

std::vector<std::string> ProbeLauncher::command_for(const std::vector<std::string>& words,
                                                    const Settings& settings) const {
  std::vector<std::string> command = command_;
  command.insert(command.begin() + 1, settings.forwarding.begin(), settings.forwarding.end());
  command.insert(command.end(), words.begin(), words.end());
  return command;
}

MeasurementSet ProbeLauncher::run(const Launch& launch) const {
  std::vector<std::string> command = command_for(
      {probe_, "--stream", "--budget", fmt::format("{}", launch.budget_s)}, launch.settings);
  command.insert(command.end(), launch.arguments.begin(), launch.arguments.end());
  MeasurementSet set;
  run_child(command, launch_environment(launch.settings.environment),
            timeout_s_.value_or(60 + 2 * launch.budget_s), [&](std::string_view line) {
              const std::size_t marker = line.find(stream_marker);
              if (marker == std::string_view::npos) {
                print_news(printable(line));
                return;
              }
              const MeasurementSet part = parse_measurements(
                  line.substr(marker + stream_marker.size()), "the probe's output");
              if (launch.on_results) launch.on_results(part);
              merge_into(set, part);
            });
  if (set.provenance.empty())
    throw Error(
        command_[0] +
        " ended before the probe had finished; does --launcher start the program named after it?");
  sort_measurements(set.measurements);
  return set;
}

}  // namespace collcast::cli
