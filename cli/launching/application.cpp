#include "cli/launching/application.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <limits>

#include "models/atomic_file.hpp"
#include "models/files/trace_file.hpp"
#include "models/scratch_file.hpp"
#include "probes/logs/import.hpp"
#include "probes/profiler/merge/gather_trace.hpp"
#include "probes/profiler/merge/merge.hpp"
#include "probes/profiler/record/settings.hpp"

namespace collcast::cli {
namespace {

/// Where the ranks write their events, beside the trace. It is removed with all that is in it.
struct EventFolder {
  explicit EventFolder(const std::string& trace_path) {
    if (trace_path.empty()) return;
    path = fmt::format("{}.{}.events", std::filesystem::absolute(trace_path).string(), getpid());
    std::filesystem::create_directory(path);
  }
  EventFolder(const EventFolder&) = delete;
  EventFolder& operator=(const EventFolder&) = delete;
  ~EventFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path;  ///< Empty if there is no trace.
};

}  // namespace

Flag program_argument(Flag::Use use) {
  return {"program", Flag::Type::words, "After --, an MPI program and its arguments", use};
}

Flags program_launch_flags() {
  return {
      {"launcher", Flag::Type::text,
       "How to start an MPI program; the program is appended (default: \"mpirun -np 2\")"},
      {"probe", Flag::Type::text, "Preload the library that was built with this collcast-probe"},
      {"timeout", Flag::Type::number, "Seconds after which the run is stopped (default: none)"},
  };
}

Application::Application(const Field& options, bool runs_again)
    : launcher_(options), runs_again_(runs_again) {
  for (const Field& word : options["program"].items()) program_.push_back(word.text());
  std::string output = "collcast";
  options.read_text("output", output);
  if (std::error_code ignored; std::filesystem::is_other(output, ignored)) output = "collcast";
  scratch_path_ =
      fmt::format("{}.{}.profile", std::filesystem::absolute(output).string(), getpid());
  options.read_text("trace", trace_path_);
  if (!trace_path_.empty()) require_writable(trace_path_);
  if (const off_t start = lseek(STDIN_FILENO, 0, SEEK_CUR); start >= 0) input_start_ = start;
  if (isatty(STDIN_FILENO) != 0 || (runs_again && !input_start_))
    relay_ = std::make_unique<InputRelay>();
}

std::string Application::profiler_path() const {
  const std::optional<std::string> path = module_near(launcher_.probe(), profiler::library_file);
  if (!path) {
    throw Error(fmt::format("there is no {} beside {}; it is built and installed with the probe",
                            profiler::library_file, launcher_.probe()));
  }
  if (path->find_first_of(" :") != std::string::npos)
    throw Error("LD_PRELOAD cannot name " + *path +
                "; move the probe's folder to a path with no space or colon");
  return *path;
}

Ending Application::launch(const std::vector<std::string>& words, const Settings& settings,
                           std::optional<double> timeout_s, const Output& on_output) const {
  if (input_start_) lseek(STDIN_FILENO, *input_start_, SEEK_SET);
  return run_program(launcher_.command_for(words, settings),
                     launch_environment(settings.environment),
                     {.timeout_s = timeout_s.value_or(
                          launcher_.timeout_s().value_or(std::numeric_limits<double>::infinity())),
                      .shares_input = relay_ == nullptr,
                      .relay = relay_.get(),
                      .outlives_signal = !runs_again_},
                     on_output);
}

Ending Application::run(const Settings& settings, std::optional<double> timeout_s,
                        const Output& on_output) const {
  return launch(program_, settings, timeout_s, on_output);
}

// A shell on each node sets the variables, so they need no help from the launcher and do not reach
// its daemons. Like a launcher, it also looks for the program in the working folder.
std::vector<std::string> Application::preloaded(const Environment& variables) const {
  std::string script = R"(export LD_PRELOAD="$1${LD_PRELOAD:+:$LD_PRELOAD}"; shift; )";
  std::vector<std::string> values = {profiler_path()};
  for (const auto& [variable, value] : variables) {
    script += "export " + variable + R"(="$1"; shift; )";
    values.push_back(value);
  }
  std::vector<std::string> words = {
      "/bin/sh", "-c", script + R"(command -v "$1" >/dev/null || PATH="$PATH:."; exec "$@")",
      "collcast"};
  words.insert(words.end(), values.begin(), values.end());
  words.insert(words.end(), program_.begin(), program_.end());
  return words;
}

Application::Steered Application::run_under(const std::string& plan_path, Report report,
                                            std::optional<double> timeout_s,
                                            const Output& on_output) const {
  Environment variables = {{plan_variable, std::filesystem::absolute(plan_path)}};
  if (report == Report::printed) variables[profiler::report_variable] = "1";
  if (report != Report::returned) return {launch(preloaded(variables), {}, timeout_s, on_output)};
  const ScratchFile file(scratch_path_);
  write_whole_file(file.path(), "");
  variables[profiler::outcomes_variable] = file.path();
  const Ending ending = launch(preloaded(variables), {}, timeout_s, on_output);
  std::ifstream written(file.path(), std::ios::binary);
  return {ending, outcomes_from_bytes(std::string(std::istreambuf_iterator<char>(written), {}))};
}

Application::Profiled Application::profile(bool measures_waits, const Output& on_output,
                                           const Settings& settings,
                                           std::optional<double> timeout_s) const {
  const ScratchFile file(scratch_path_);
  require_room(file.path(), mebibyte);
  write_whole_file(file.path(), "");
  const EventFolder events(trace_path_);
  Profiled result{launch(preloaded({{profiler::records_variable, file.path()},
                                    {profiler::wait_variable, measures_waits ? "1" : "0"},
                                    {profiler::trace_variable, events.path}}),
                         settings, timeout_s, on_output)};
  const std::optional<profiler::MergedProfile> merged = profiler::merge_records(file.path());
  if (!merged) return result;
  // A run that failed with no call after MPI_Init has nothing worth replacing a file for.
  const Profile& gathered = merged->profile;
  if (gathered.is_partial == true && !result.ending.is_success() && gathered.entries.empty() &&
      gathered.unmodelled.size() <= 1)
    return result;
  try {
    if (!trace_path_.empty())
      write_or_rescue(trace_path_, trace_to_bytes(profiler::gather_trace(
                                       events.path, merged->job_ranks, gathered.library)));
  } catch (const Error& error) {
    result.trace_fault = error.what();
  }
  result.csv = profile_to_csv(gathered, merged->job_ranks, merged->ranks_per_node);
  result.profile = read_profile(result.csv, "the profile of " + name());
  return result;
}

std::string Application::explain(const Ending& ending) const {
  constexpr int not_found_status = 127;
  if (ending.is_timed_out)
    return fmt::format("{} did not finish in {:.0f} s and was stopped; raise --timeout", name(),
                       ending.seconds);
  if (ending.is_interrupted)
    return fmt::format("collcast was told to stop after {:.0f} s, and stopped {}", ending.seconds,
                       name());
  if (ending.status == not_found_status)
    return fmt::format("cannot run {} under {}; see that both are installed, and on the PATH",
                       name(), launcher_.command()[0]);
  if (ending.status != 0)
    return fmt::format("{} failed with status {}; see its messages above", name(), ending.status);
  return name() +
         " left no record of its calls. It must be linked dynamically with MPI, which must be Open "
         "MPI, MPICH "
         "or derived from one, and its nodes must be able to write to the folder " +
         std::filesystem::path(scratch_path_).parent_path().string();
}

}  // namespace collcast::cli
