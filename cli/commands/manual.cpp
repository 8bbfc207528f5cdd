#include <fmt/format.h>

#include "cli/options/options.hpp"

namespace collcast::cli {
namespace {

std::string roff(const std::string& text) {
  std::string escaped = "\\&";
  for (const char letter : text)
    escaped += letter == '\\'   ? "\\e"
               : letter == '-'  ? "\\-"
               : letter == '\'' ? "\\(aq"
                                : std::string(1, letter);
  return escaped + "\n";
}

std::string man_page() {
  std::string page = ".\\\" -*- coding: utf-8 -*-\n.TH COLLCAST 1 \"\" \"collcast " COLLCAST_VERSION
                     "\"\n.SH NAME\ncollcast \\- forecast the cost of MPI collectives\n"
                     ".SH SYNOPSIS\n.B collcast\n.I command\n[\\fIoptions\\fR] "
                     "[\\fB\\-\\-json\\fR] [\\fB\\-o\\fR \\fIFILE\\fR]\n.SH COMMANDS\n";
  for (const Command& command : commands()) {
    page += ".SS " + command.name + "\n" + roff(command.summary + ".");
    for (const Flag& flag : command.flags)
      page += ".TP\n.B " + roff(flag.spelling()) + roff(flag.help);
    page += ".PP\n.EX\n";
    for (const std::string& example : command.examples) page += roff(example);
    page += ".EE\n";
  }
  return page +
         ".SH EXIT STATUS\n0 done; 1 a check found a problem; 2 bad input or usage, or a failed "
         "launch or write.\n";
}

std::string bash_completion() {
  std::vector<std::string> names;
  std::string values;
  std::string flags;
  for (const Command& command : commands()) {
    names.push_back(command.name);
    std::vector<std::string> words = {"--json", "--output", "--overwrite", "--help"};
    for (const Flag& flag : command.flags) {
      if (flag.is_argument()) {
        words.insert(words.end(), flag.choices.begin(), flag.choices.end());
        continue;
      }
      words.push_back(flag.spelling());
      if (!flag.choices.empty())
        values += fmt::format("    {}:{}) words='{}' ;;\n", command.name, flag.spelling(),
                              join(flag.choices, " "));
    }
    flags += fmt::format("    {}:*) words='{}' ;;\n", command.name, join(words, " "));
  }
  return fmt::format(
      "_collcast() {{\n  local words\n  case ${{COMP_WORDS[1]}}:$3 in\n    *:\"$1\") words='{}' "
      ";;\n{}{}  esac\n"
      "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\"; ((COMP_CWORD == 1)) || compgen "
      "-f -- \"$2\")\n}}\n"
      "complete -o filenames -F _collcast collcast\n",
      join(names, " "), values, flags);
}

Reply run_manual(const Field& options, Context& /*context*/) {
  const std::string text = is_set(options, "completion") ? bash_completion() : man_page();
  return {.json = {{"text", text}}, .document = text, .document_is_result = true};
}

}  // namespace

Command manual_command() {
  return {"manual",
          "Print the man page, or the completion script for bash",
          {"collcast manual --completion -o collcast.bash"},
          {{"completion", Flag::Type::toggle, "The completion script"}},
          run_manual};
}

}  // namespace collcast::cli
