#include "probes/logs/line_prefix.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "models/names.hpp"

namespace collcast {
namespace {

constexpr std::size_t longest_prefix = 200;

/// A run of letters and digits, or one mark. Takes it and the blanks before it off `text`.
std::string_view take_token(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  std::size_t length = 0;
  while (length < text.size() && std::isalnum(static_cast<unsigned char>(text[length])) != 0)
    ++length;
  const std::string_view token = text.substr(0, std::max<std::size_t>(1, length));
  text.remove_prefix(token.size());
  return token;
}

/// What follows a prefix like `example`, in which only tokens with digits may differ.
std::optional<std::string_view> after_prefix_like(std::string_view example, std::string_view line) {
  const auto has_digit = [](std::string_view token) {
    return std::ranges::any_of(token, [](char letter) { return letter >= '0' && letter <= '9'; });
  };
  while (!example.empty()) {
    const std::string_view wanted = take_token(example);
    const std::string_view found = take_token(line);
    if (wanted != found && !(has_digit(wanted) && has_digit(found))) return std::nullopt;
  }
  return trim(line);
}

/// As added by `mpirun --tag-output` and `--timestamp-output`, `srun --label`, `mpiexec
/// -prepend-rank` and most CI systems.
std::string_view without_known_prefix(std::string_view line) {
  line = trim(line);
  const std::string_view start = line.substr(0, longest_prefix);
  if (start.find_first_of(":]") == std::string_view::npos) return line;
  if (const std::size_t tag = start.find("<stdout>:"); tag != std::string_view::npos)
    return trim(line.substr(tag + 9));
  const std::string_view first = start.substr(0, start.find_first_of(" \t"));
  if (first.find_first_not_of("0123456789[],:.-TZ") != std::string_view::npos) return line;
  for (const char* example : {"[0]", "[0,0]", "0:", "0-0-0:0:0.0", "0-0-0:0:0"}) {
    if (after_prefix_like(example, first) == "") return trim(line.substr(first.size()));
  }
  return line;
}

/// What stands before a line that a benchmark is known to begin with `#`.
std::string_view prefix_of_heading(std::string_view line) {
  line = line.substr(0, 2 * longest_prefix);
  if (line.find('#') == std::string_view::npos) return {};
  for (const char* heading :
       {"# OSU ", "# Size  ", "# Size Avg", "# Size Lat", "# Benchmarking ", "#bytes ",
        "# nThread ", "#       size  ", "# size count", "# size n PRTT"}) {
    const std::size_t at = line.find(heading);
    if (at == std::string_view::npos) continue;
    const std::string_view prefix = trim(line.substr(0, at));
    const bool is_own = prefix.find_first_not_of("# ") == std::string_view::npos ||
                        prefix.ends_with("Group");  // IMB's first column under `-multi 1`.
    return is_own || prefix.size() > longest_prefix ? std::string_view() : prefix;
  }
  return {};
}

/// No list could name every CI system's prefix, so they are learnt from the headings.
std::vector<std::string_view> learn_prefixes(const std::vector<std::string_view>& lines) {
  constexpr std::size_t most_prefixes = 16;
  std::vector<std::string_view> examples;
  for (std::size_t line = 0; line < lines.size() && examples.size() < most_prefixes; ++line) {
    const std::string_view prefix = prefix_of_heading(lines[line]);
    if (prefix.empty()) continue;
    const auto is_like = [&](std::string_view example) {
      return after_prefix_like(example, prefix) == "";
    };
    // Bare numbers are line numbers only if more comments have them. They could be a killed job's
    // last row.
    const auto comment_has_it = [&](std::size_t other) {
      return other < lines.size() &&
             after_prefix_like(prefix, lines[other]).value_or("").starts_with('#');
    };
    const bool could_be_row = prefix.find_first_not_of("0123456789. \t") == std::string_view::npos;
    if (std::ranges::none_of(examples, is_like) &&
        (!could_be_row || comment_has_it(line + 1) || comment_has_it(line - 1)))
      examples.push_back(prefix);
  }
  std::ranges::stable_sort(examples, std::greater{}, &std::string_view::size);
  return examples;
}

}  // namespace

void strip_line_prefixes(std::vector<std::string_view>& lines) {
  std::ranges::transform(lines, lines.begin(), without_known_prefix);
  const std::vector<std::string_view> examples = learn_prefixes(lines);
  for (std::string_view& line : lines) {
    for (const std::string_view example : examples) {
      if (const auto rest = after_prefix_like(example, line)) {
        line = without_known_prefix(*rest);
        break;
      }
    }
  }
}

}  // namespace collcast
