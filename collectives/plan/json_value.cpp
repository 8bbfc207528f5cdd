#include "collectives/plan/json_value.hpp"

#include <algorithm>

#include "models/units.hpp"

namespace collcast {
namespace {

class JsonScanner {
 public:
  JsonScanner(std::string_view text, const std::string& source) : rest_(text), source_(source) {
    if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
        rest_.starts_with(byte_order_mark))
      rest_.remove_prefix(byte_order_mark.size());
  }

  JsonValue document() {
    JsonValue root = value(0);
    if (peek() != 0 || !rest_.empty()) fail("there is more after the end of the JSON");
    return root;
  }

 private:
  using Kind = JsonValue::Kind;

  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError({source_, line_}, rest_.empty() ? "the file is cut short" : cause);
  }
  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    line_ += static_cast<std::size_t>(std::ranges::count(taken, '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  /// The next letter that is neither blank nor in a comment.
  char peek() {
    for (take(rest_.find_first_not_of(" \t\r\n")); rest_.starts_with("//");
         take(rest_.find_first_not_of(" \t\r\n")))
      take(rest_.find('\n'));
    return rest_.empty() ? '\0' : rest_[0];
  }
  bool accept(char letter) { return peek() == letter && !take(1).empty(); }

  std::string quoted() {
    if (!accept('"')) fail("a name in double quotes should stand here");
    std::size_t end = 0;
    while (end < rest_.size() && rest_[end] != '"' && rest_[end] != '\n')
      end += rest_[end] == '\\' ? 2 : 1;
    std::string text(take(end));
    if (!rest_.starts_with('"')) fail("a closing quote is missing");
    take(1);
    return text;
  }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
  JsonValue value(int depth) {
    constexpr int deepest = 16;
    if (depth > deepest) fail("the JSON is nested too deeply");
    const char first = peek();
    JsonValue result{.line = line_};
    if (first == '"') return {.kind = Kind::text, .line = line_, .text = quoted()};
    if (first != '[' && first != '{') {
      result.text = rest_.substr(0, rest_.find_first_of(" \t\r\n,]}"));
      if (result.text != "null" && result.text != "true" && result.text != "false" &&
          !to_number(result.text))
        fail("this is not JSON: a value should stand here");
      take(result.text.size());
      if (result.text != "null") result.kind = Kind::literal;
      return result;
    }
    take(1);
    result.kind = first == '[' ? Kind::list : Kind::object;
    for (const char closing = first == '[' ? ']' : '}'; !accept(closing);) {
      std::string key = result.kind == Kind::object ? quoted() : "";
      if (result.kind == Kind::object && !accept(':')) fail("a colon is missing");
      result.items.emplace_back(value(depth + 1)).key = std::move(key);
      if (peek() != closing && !accept(','))
        fail(std::string("a comma or a ") + closing + " is missing");
    }
    return result;
  }

  std::string_view rest_;
  const std::string& source_;
  std::size_t line_ = 1;
};

}  // namespace

JsonValue parse_json_value(std::string_view text, const std::string& source) {
  return JsonScanner(text, source).document();
}

}  // namespace collcast
