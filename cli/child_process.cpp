#include "cli/child_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include <array>
#include <chrono>
#include <csignal>
#include <optional>
#include <thread>

#include "models/error.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): only the main thread starts programs.
namespace collcast::cli {
namespace {

constexpr int not_found_status = 127;
constexpr int poll_ms = 20;

[[noreturn]] void become(std::vector<std::string> command,
                         const std::map<std::string, std::string>& environment, int output) {
  // A launcher takes its ranks down on SIGTERM, so none is left even if collcast is killed
  // outright.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  setpgid(0, 0);
  (void)std::signal(SIGPIPE, SIG_DFL);
  // Outside the terminal's foreground group, a write to it must not stop the launcher.
  (void)std::signal(SIGTTOU, SIG_IGN);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  _exit(not_found_status);
}

class Child {
 public:
  Child(const std::vector<std::string>& command,
        const std::map<std::string, std::string>& environment) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0 || (id_ = fork()) < 0) {
      throw Error("cannot start " + command[0] + ": " + std::generic_category().message(errno));
    }
    if (id_ == 0) become(command, environment, ends[1]);
    close(ends[1]);
    output_ = ends[0];
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    close(output_);
    if (!status()) kill(-id_, SIGTERM);
    constexpr int grace_ms = 3000;
    for (int waited_ms = 0; !status() && waited_ms < grace_ms; waited_ms += poll_ms)
      std::this_thread::sleep_for(std::chrono::milliseconds(poll_ms));
    if (status()) return;
    kill(-id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }

  /// Appends whatever comes within a moment, and says whether anything did.
  bool read_into(std::string& text) const {
    pollfd watch{output_, POLLIN, 0};
    if (poll(&watch, 1, poll_ms) <= 0) return false;
    std::array<char, 1 << 16> chunk{};
    const ssize_t count = read(output_, chunk.data(), chunk.size());
    if (count > 0) text.append(chunk.data(), static_cast<std::size_t>(count));
    if (count == 0) std::this_thread::sleep_for(std::chrono::milliseconds(poll_ms));
    return count > 0;
  }

  std::optional<int> status() {
    if (int status = 0; !status_ && waitpid(id_, &status, WNOHANG) == id_) status_ = status;
    return status_;
  }

 private:
  pid_t id_ = -1;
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

void run_child(const std::vector<std::string>& command,
               const std::map<std::string, std::string>& environment, double timeout_s,
               const std::function<void(std::string_view)>& on_line) {
  const auto start = std::chrono::steady_clock::now();
  Child child(command, environment);
  std::string pending;
  for (bool has_ended = false; child.read_into(pending) || !has_ended;
       has_ended = child.status().has_value()) {
    for (std::size_t end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      on_line(std::string_view(pending).substr(0, end));
      pending.erase(0, end + 1);
    }
    if (std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() >
        timeout_s) {
      throw Error(
          fmt::format("{} did not finish in {:.0f} s and was stopped; if it was only waiting in a "
                      "queue, raise --timeout",
                      command[0], timeout_s));
    }
  }
  const int status = child.status().value_or(0);
  if (WIFSIGNALED(status))
    throw Error(fmt::format("{} was killed by signal {}", command[0], WTERMSIG(status)));
  if (WEXITSTATUS(status) == not_found_status)
    throw Error(
        fmt::format("cannot run {}: install an MPI library, or name your launcher with --launcher",
                    command[0]));
  if (status != 0)
    throw Error(fmt::format(
        "{} failed with status {}: it could not start, or a rank died; see its messages above",
        command[0], WEXITSTATUS(status)));
}

}  // namespace collcast::cli
// NOLINTEND(concurrency-mt-unsafe)
