#include "cli/launching/child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include <array>
#include <chrono>
#include <csignal>
#include <optional>
#include <thread>
#include <utility>

#include "cli/launching/stop_signals.hpp"
#include "models/error.hpp"
#include "models/scratch_file.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): only the main thread starts programs.
namespace collcast::cli {
namespace {

constexpr int not_found_status = 127;
constexpr int signal_status = 128;
constexpr int poll_ms = 20;
constexpr int grace_ms = 3000;

[[noreturn]] void become(std::vector<std::string> command,
                         const std::map<std::string, std::string>& environment, int output,
                         int input) {
  setpgid(0, 0);
  (void)std::signal(SIGPIPE, SIG_DFL);
  // Outside the terminal's foreground group, a write to it must not stop the launcher.
  (void)std::signal(SIGTTOU, SIG_IGN);
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  _exit(not_found_status);
}

Error start_error() {
  return Error{"cannot start a program: " + std::generic_category().message(errno)};
}

/// Ends the process `group` once `lifeline` closes, as it does however collcast dies. That reaches
/// a launcher behind a script too, and a launcher that is asked takes its ranks with it.
/// Unless collcast took its leave first, it was killed, and its scratch files are removed for it.
[[noreturn]] void keep_watch(pid_t group, int lifeline) {
  setpgid(0, 0);
  for (const int signal : {SIGINT, SIGTERM}) (void)std::signal(signal, SIG_IGN);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) close(output);
  char farewell = 0;
  while (read(lifeline, &farewell, 1) != 0) {
  }
  // At once, or a command that is started again could lose its own files of the same names.
  if (farewell == 0) ScratchFile::remove_all();
  kill(-group, SIGTERM);
  for (int waited_ms = 0; kill(-group, 0) == 0; waited_ms += poll_ms) {
    if (waited_ms >= grace_ms) {
      kill(-group, SIGKILL);
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(poll_ms));
  }
  _exit(0);
}

volatile std::sig_atomic_t stop_signal = 0;

extern "C" void note_stop_signal(int signal) { stop_signal = signal; }

/// While this lives, a signal that asks collcast to stop is only noted.
class NotedSignals {
 public:
  NotedSignals() {
    stop_signal = 0;
    before_ = handle_stop_signals(note_stop_signal);
  }
  NotedSignals(const NotedSignals&) = delete;
  NotedSignals& operator=(const NotedSignals&) = delete;
  ~NotedSignals() {
    for (const auto& [signal, handler] : before_) (void)std::signal(signal, handler);
  }

 private:
  std::map<int, SignalHandler> before_;
};

class Child {
 public:
  Child(const std::vector<std::string>& command,
        const std::map<std::string, std::string>& environment, const RunOptions& options)
      : relay_(options.relay) {
    std::array<int, 2> input{};
    std::array<int, 2> output{};
    std::array<int, 2> lifeline{};
    for (auto* const ends : {&input, &output, &lifeline}) {
      if (pipe2(ends->data(), O_CLOEXEC) != 0) throw start_error();
    }
    id_ = fork();
    if (id_ < 0) throw start_error();
    if (id_ == 0) {
      const int other = relay_ != nullptr ? input[0] : open("/dev/null", O_RDONLY | O_CLOEXEC);
      become(command, environment, output[1], options.shares_input ? STDIN_FILENO : other);
    }
    setpgid(id_, id_);
    close(input[0]);
    close(output[1]);
    watchdog_ = fork();
    if (watchdog_ < 0) {
      kill(-id_, SIGKILL);
      throw start_error();
    }
    close(lifeline[watchdog_ == 0 ? 1 : 0]);
    if (watchdog_ == 0) {
      close(input[1]);
      keep_watch(id_, lifeline[0]);
    }
    input_ = input[1];
    fcntl(input_, F_SETFL, O_NONBLOCK);
    output_ = output[0];
    lifeline_ = lifeline[1];
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    close(input_);
    close(output_);
    [[maybe_unused]] const ssize_t written = write(lifeline_, ".", 1);
    close(lifeline_);
    if (!status_) waitpid(id_, nullptr, 0);
    waitpid(watchdog_, nullptr, 0);
  }

  /// Appends whatever comes within a moment, and says whether anything did.
  bool read_into(std::string& text) {
    if (relay_ != nullptr && !relay_->pass_to(input_)) {
      relay_ = nullptr;
      close(std::exchange(input_, -1));
    }
    std::array watched = {pollfd{output_, POLLIN, 0},
                          relay_ != nullptr ? relay_->awaited(input_) : pollfd{.fd = -1}};
    if (poll(watched.data(), watched.size(), poll_ms) <= 0 || watched[0].revents == 0) return false;
    std::array<char, 1 << 16> chunk{};
    const ssize_t count = read(output_, chunk.data(), chunk.size());
    if (count > 0) text.append(chunk.data(), static_cast<std::size_t>(count));
    // The end is near, and a program's run is timed by it.
    if (count == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return count > 0;
  }

  std::optional<int> status() {
    if (int status = 0; !status_ && waitpid(id_, &status, WNOHANG) == id_) status_ = status;
    return status_;
  }

 private:
  InputRelay* relay_;
  int input_ = -1;
  pid_t id_ = -1;
  pid_t watchdog_ = -1;
  int lifeline_ = -1;
  int output_ = -1;
  std::optional<int> status_;
};

}  // namespace

std::vector<std::string> split_command(const std::string& line) {
  wordexp_t words{};
  if (wordexp(line.c_str(), &words, WRDE_NOCMD) != 0)
    throw Error("\"" + line + "\" is not a plain command; quote any of | & ; < > ( ) in it");
  std::vector<std::string> command(words.we_wordv, words.we_wordv + words.we_wordc);
  wordfree(&words);
  if (command.empty()) throw Error("the command is empty");
  return command;
}

Ending run_program(const std::vector<std::string>& command,
                   const std::map<std::string, std::string>& environment, const RunOptions& options,
                   const std::function<void(std::string_view)>& on_output) {
  const auto start = std::chrono::steady_clock::now();
  std::optional<NotedSignals> noted;
  if (options.outlives_signal) noted.emplace();
  if (options.relay != nullptr) options.relay->rewind();
  Child child(command, environment, options);
  double seconds = 0;
  std::string output;
  for (bool has_ended = false; child.read_into(output) || !has_ended;
       has_ended = child.status().has_value()) {
    if (!output.empty()) on_output(output);
    output.clear();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (seconds > options.timeout_s) return {.seconds = seconds, .is_timed_out = true};
    if (noted && stop_signal != 0)
      return {.status = signal_status + stop_signal, .seconds = seconds, .is_interrupted = true};
  }
  const int status = child.status().value_or(0);
  if (WIFSIGNALED(status)) return {signal_status + WTERMSIG(status), seconds, true};
  return {WEXITSTATUS(status), seconds};
}

void run_child(const std::vector<std::string>& command,
               const std::map<std::string, std::string>& environment, double timeout_s,
               const std::function<void(std::string_view)>& on_line) {
  std::string pending;
  const Ending ending =
      run_program(command, environment, {timeout_s}, [&](std::string_view output) {
        pending += output;
        for (std::size_t end = pending.find('\n'); end != std::string::npos;
             end = pending.find('\n')) {
          on_line(std::string_view(pending).substr(0, end));
          pending.erase(0, end + 1);
        }
      });
  if (ending.is_timed_out)
    throw Error(
        fmt::format("{} did not finish in {:.0f} s and was stopped; if it was only waiting in a "
                    "queue, raise --timeout",
                    command[0], timeout_s));
  if (ending.is_signalled)
    throw Error(
        fmt::format("{} was killed by signal {}; if the job ran out of time or memory, allow it "
                    "more and run this again",
                    command[0], ending.status - signal_status));
  if (ending.status == not_found_status)
    throw Error(
        fmt::format("cannot run {}: install an MPI library, or name your launcher with --launcher",
                    command[0]));
  if (ending.status != 0)
    throw Error(fmt::format(
        "{} failed with status {}: it could not start, or a rank died; see its messages above",
        command[0], ending.status));
}

}  // namespace collcast::cli
// NOLINTEND(concurrency-mt-unsafe)
