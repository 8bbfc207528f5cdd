#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <deque>
#include <iostream>

#include "cli/commands/command.hpp"
#include "cli/launching/stop_signals.hpp"
#include "cli/output/csv_table.hpp"
#include "cli/output/progress_line.hpp"
#include "models/atomic_file.hpp"
#include "models/files/text_file.hpp"
#include "models/scratch_file.hpp"

namespace collcast::cli {
namespace {

constexpr int bad_input_status = 2;

void flush_output() {
  if (!std::cout.flush())
    throw Error("cannot write to standard output; is the disk full, or the pipe closed?");
}

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a signal handler reads it.
volatile std::sig_atomic_t is_resumable = 0;

extern "C" void explain_and_stop(int signal) {
  constexpr std::string_view message = "collcast: interrupted. No file was left half written.\n";
  constexpr std::string_view for_tune =
      "Run the same command again, and it goes on from where it was.\n";
  ScratchFile::remove_all();
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  if (is_resumable != 0) [[maybe_unused]]
    const ssize_t more = write(STDERR_FILENO, for_tune.data(), for_tune.size());
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
}

/// Unwinding is no way out, because freeing JSON itself takes memory.
[[noreturn]] void stop_for_memory() {
  std::cerr
      << "collcast: out of memory; allow more, or give a smaller file or fewer ranks and sizes\n";
  ScratchFile::remove_all();
  std::_Exit(bad_input_status);
}

void handle_signals() {
  // A closed pipe or a size limit then fails the write, which is reported.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  handle_stop_signals(explain_and_stop);
}

/// One subcommand's flags, gathered into the object that the API would be sent.
class Invocation {
 public:
  Invocation(CLI::App& app, const Command& command)
      : command_(command), parser_(app.add_subcommand(command.name, command.summary)) {
    parser_->group(command.job);
    for (const Flag& flag : command.flags) add(flag);
    if (!command.table.empty() && std::ranges::count(command.flags, "format", &Flag::name) == 0) {
      parser_
          ->add_option_function<std::string>(
              "--format", [this](const std::string& format) { options_["format"] = format; },
              "csv prints the reply's " + command.table + " for a spreadsheet")
          ->check(CLI::IsMember({"text", "csv"}));
    }
    parser_->add_option("-o,--output", output_, "Write the result to this file")->type_name("FILE");
    parser_->add_flag("--overwrite", may_overwrite_, "Allow that file to be one of the inputs");
    parser_->add_flag("--json", wants_json_, "Print the result as JSON");
    parser_->footer("Example:\n  " + command.examples.at(0));
  }

  [[nodiscard]] bool was_chosen() const { return parser_->parsed(); }

  int run() {
    if (!output_.empty()) {
      require_writable(output_);
      options_["output"] = output_;
    }
    refuse_to_replace_inputs();
    is_resumable = command_.name == "tune" ? 1 : 0;
    Context context(Context::Caller::command_line, wants_json_);
    std::optional<ProgressLine> progress;
    if (!command_.is_interactive) progress.emplace(command_.name);
    Reply reply = command_.run(Field(options_, ""), context);
    if (reply.is_printed) {
      flush_output();
      return reply.status;
    }
    if (!command_.table.empty() && options_.value("format", "") == "csv") tabulate(reply);
    const bool prints_document = reply.document_is_result && output_.empty() && !wants_json_;
    const bool result_is_document = wants_json_ && reply.json.is_null();
    std::string made;
    if (!result_is_document)
      made = wants_json_ ? to_text(reply.take_json()) : (reply.text ? reply.text() : "");
    // References, since a document may take hundreds of megabytes.
    const std::string& document = reply.document ? *reply.document : made;
    const std::string& result = result_is_document ? document : made;
    progress.reset();
    if (!output_.empty())
      (reply.was_measured ? write_or_rescue : write_whole_file)(output_, document);
    if (prints_document) std::cout << document;
    if (prints_document || (reply.text_is_aside && !wants_json_)) {
      std::cerr << result;
    } else if (output_.empty() || wants_json_ || reply.document) {
      std::cout << result;
    }
    flush_output();
    for (const std::string& assumption : reply.assumed)
      std::cerr << "assumed: " << printable(assumption) << '\n';
    for (const std::string& warning : reply.warnings)
      std::cerr << "warning: " << printable(warning) << '\n';
    return reply.status;
  }

 private:
  void tabulate(Reply& reply) const {
    std::string csv = rows_to_csv(reply.json[command_.table]);
    if (!command_.table_is_aside) reply.document = csv;
    reply.document_is_result = false;
    if (output_.empty() || command_.table_is_aside)
      reply.text = [table = std::move(csv)] { return table; };
  }

  void refuse_to_replace_inputs() const {
    if (may_overwrite_) return;
    std::vector<std::string> outputs = {output_};
    std::vector<std::string> inputs;
    for (const Flag& flag : command_.flags) {
      using Type = Flag::Type;
      const auto value = options_.find(flag.name);
      const bool is_read = flag.type == Type::machine || flag.type == Type::input ||
                           flag.type == Type::inputs || flag.type == Type::words ||
                           flag.type == Type::steps;
      if (value == options_.end() || (!is_read && flag.type != Type::output)) continue;
      // One file is a range of one.
      for (const nlohmann::json& path : *value) (is_read ? inputs : outputs).push_back(path);
      // Options may follow the machine that is compared against.
      if (flag.type == Type::machine)
        inputs.push_back(inputs.back().substr(0, inputs.back().find(" --")));
    }
    for (const std::string& written : outputs) {
      for (const std::string& read : inputs) require_separate(written, read);
    }
  }

  void add(const Flag& flag) {
    const std::string name = flag.spelling();
    CLI::Option* option = nullptr;
    if (flag.type == Flag::Type::toggle) {
      option = parser_->add_flag_callback(
          name, [this, &flag] { options_[flag.name] = true; }, flag.help);
    } else if (flag.type == Flag::Type::inputs || flag.type == Flag::Type::words) {
      option = parser_->add_option_function<std::vector<std::string>>(
          name, [this, &flag](const auto& paths) { options_[flag.name] = paths; }, flag.help);
    } else {
      option = parser_->add_option_function<std::string>(
          name,
          [this, &flag](const std::string& value) { options_[flag.name] = flag.value_of(value); },
          flag.help);
    }
    constexpr std::array type_names = {"TEXT",    "N",    "X",    "",     "SIZE", "LIST",
                                       "MACHINE", "FILE", "FILE", "WORD", "FILE", "FILE"};
    option->required(flag.is_required())
        ->type_name(type_names.at(static_cast<std::size_t>(flag.type)));
  }

  const Command& command_;
  CLI::App* parser_;
  nlohmann::json options_ = nlohmann::json::object();
  std::string output_;
  bool may_overwrite_ = false;
  bool wants_json_ = false;
};

int run(int count, char** arguments) {
  CLI::App app("collcast forecasts the cost of MPI collectives.", "collcast");
  app.set_version_flag("--version", "collcast " COLLCAST_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Example:\n  collcast predict hdr --collective allreduce --ranks 64 --ppn 8 --bytes 1MiB\n"
      "Each command has its own --help.");
  std::deque<Invocation> invocations;
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    invocations.emplace_back(app, command);
    names.push_back(command.name);
  }
  if (count == 1) {
    std::cerr << app.help();
    return bad_input_status;
  }
  if (arguments[1][0] != '-' && std::ranges::count(names, arguments[1]) == 0)
    throw unknown_name("command", arguments[1], names);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_input_status;
  }
  return std::ranges::find_if(invocations, &Invocation::was_chosen)->run();
}

/// A fault in an option is reported under the flag's name.
std::string describe(const FieldError& error) {
  const std::string message = error.what();
  return !error.field.empty() && message.starts_with(error.field + ":")
             ? flag_for(error.field) + message.substr(error.field.size())
             : message;
}

}  // namespace
}  // namespace collcast::cli

int main(int count, char** arguments) {
  using namespace collcast;
  cli::handle_signals();
  // Otherwise each forecast gives its memory back to the kernel, and the next pays to fault it in.
  constexpr int kept_bytes = 16 << 20;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread allocates yet.
  mallopt(M_TOP_PAD, kept_bytes);
  std::set_new_handler(cli::stop_for_memory);
  std::string message;
  try {
    return cli::run(count, arguments);
  } catch (const FieldError& error) {
    message = cli::describe(error);
  } catch (const std::exception& error) {
    message = error.what();
  }
  std::cerr << "collcast: " << printable(message) << '\n';
  return cli::bad_input_status;
}
