#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "models/files/json.hpp"
#include "models/machine.hpp"
#include "models/notes.hpp"

// A command takes its options as one JSON object, whether they came from flags or from the API.
namespace collcast::cli {

/// `--cores-per-node` for the key `cores_per_node`.
std::string flag_for(std::string key);

struct Flag {
  enum class Type : std::uint8_t {
    text,
    integer,
    number,
    toggle,
    size,     ///< Bytes, as a number or as text such as 4KiB.
    list,     ///< Numbers or sizes: one, `A,B,C`, or `FIRST:LAST` by doubling.
    machine,  ///< A preset, a file, or in the API the machine itself.
    input,    ///< A file, or in the API its text.
    inputs,
    words,   ///< A program and its arguments, after `--`.
    output,  ///< A file to write, besides that of `-o`.
    steps,   ///< As `input`, or in the API the steps of an algorithm themselves.
  };
  enum class Use : std::uint8_t { optional, required, optional_argument, required_argument };

  std::string name;  ///< As in the API; on the command line `-` stands for `_`.
  Type type = Type::text;
  std::string help;
  Use use = Use::optional;
  std::vector<std::string> choices;  ///< For shell completion.
  bool in_api = true;                ///< False for one that would let a request start a program.

  [[nodiscard]] bool is_argument() const { return use >= Use::optional_argument; }
  [[nodiscard]] std::string spelling() const { return is_argument() ? name : flag_for(name); }
  [[nodiscard]] bool is_required() const {
    return use == Use::required || use == Use::required_argument;
  }
  /// A word of the command line as the API would be sent it.
  [[nodiscard]] nlohmann::json value_of(const std::string& word) const;
};

using Flags = std::vector<Flag>;

inline Flags operator+(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Reply {
  /// Null where `document` is that JSON already, as text, because a tree of it would be too large.
  Json json = Json::object();
  std::function<std::string()> text;
  /// What `-o` writes, where that is not the result itself.
  std::optional<std::string> document;
  bool document_is_result =
      false;  ///< Without `-o` it goes to standard output, and the text to standard error.
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
  int status = 0;
  bool text_is_aside = false;  ///< The text goes to standard error, beside a program's output.
  bool was_measured = false;   ///< If `-o` cannot be written, the document is kept elsewhere.
  bool is_printed = false;     ///< The command has written all its output itself.

  /// Adds the warnings and assumptions of `source`.
  template <typename Source>
  void take_notes(const Source& source) {
    add_new(warnings, source.warnings);
    add_new(assumed, source.assumed);
  }

  /// The JSON with its warnings and assumptions.
  Json take_json() {
    json["warnings"] = warnings;
    json["assumed"] = assumed;
    return std::move(json);
  }
};

/// What a command may reach, and how much it may do.
class Context {
 public:
  /// `library` is a program that has collcast inside it, and so is as free as the command line.
  enum class Caller : std::uint8_t { command_line, pipe, network, library };

  explicit Context(Caller caller, bool prints_json = false)
      : caller_(caller), prints_json_(prints_json) {}

  /// Standard output then belongs to the reply alone.
  [[nodiscard]] bool prints_json() const { return prints_json_; }
  [[nodiscard]] bool replies_in_json() const {
    return prints_json_ || caller_ != Caller::command_line;
  }
  [[nodiscard]] bool is_api() const {
    return caller_ == Caller::pipe || caller_ == Caller::network;
  }
  void name_machine(const std::string& name, Machine machine);
  [[nodiscard]] std::vector<std::string> named_machines() const { return names_; }

  /// Over the network, a request never reaches a file.
  std::shared_ptr<const Machine> machine(const Field& field);

  struct Input {
    std::string name;
    std::string text;
  };
  [[nodiscard]] Input input(const Field& field) const;
  [[nodiscard]] bool may_read_files() const { return caller_ != Caller::network; }

 private:
  Caller caller_;
  bool prints_json_;
  std::vector<std::string> names_;
  std::mutex lock_;
  struct Loaded {
    std::shared_ptr<const Machine> machine;
    std::optional<std::int64_t> modified;  ///< Of its file, if it has one.
  };
  std::map<std::string, Loaded> machines_;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;  ///< `--help` shows the first, and the man page all.
  Flags flags;
  Reply (*run)(const Field& options, Context& context) = nullptr;
  bool in_api = false;
  std::string job;  ///< The heading that `--help` lists it under.
  /// The list in its reply that `--format csv` prints; empty if there is none.
  std::string table;
  bool table_is_aside = false;  ///< `-o` still gets the document, and not that table.
  /// It waits for requests, or gives the terminal to the user's program, so it shows no progress.
  bool is_interactive = false;
};

/// Grouped by job.
const std::vector<Command>& commands();

// Defined in commands/.
Command probe_command();
Command import_command();
Command fit_command();
Command machine_command();
Command presets_command();
Command predict_command();
Command validate_command();
Command diagnose_command();
Command algorithms_command();
Command schedule_command();
Command select_command();
Command profile_command();
Command tune_command();
Command run_command();
Command audit_command();
Command advise_command();
Command whatif_command();
Command spmv_command();
Command report_command();
Command api_command();
Command serve_command();
Command manual_command();

}  // namespace collcast::cli
