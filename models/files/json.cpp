#include "models/files/json.hpp"

#include <fmt/format.h>

#include "models/files/json_document.hpp"

namespace collcast {
namespace {

/// Stops at the first value nested too deeply, before any tree is built.
class DepthGuard : public nlohmann::detail::json_sax_acceptor<nlohmann::json> {
 public:
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser is a template.
  bool start_object(std::size_t /*size*/) { return deeper(); }
  bool start_array(std::size_t /*size*/) { return deeper(); }
  bool end_object() { return --depth_ >= 0; }
  bool end_array() { return --depth_ >= 0; }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
  [[nodiscard]] bool too_deep() const { return depth_ > max_json_depth; }

 private:
  bool deeper() { return ++depth_ <= max_json_depth; }
  int depth_ = 0;
};

}  // namespace

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string_view without_fence(std::string_view text) {
  constexpr std::string_view fence = "```";
  const std::size_t begin = text.find('\n');
  const std::size_t end = text.rfind(fence);
  const bool is_fenced = text.starts_with(fence) && trim(text).ends_with(fence) && begin < end;
  return is_fenced ? text.substr(begin, end - begin) : text;
}

nlohmann::json parse_json(std::string_view text, const std::string& source) {
  return parse_json_keeping(text, source, nullptr);
}

nlohmann::json parse_json_keeping(std::string_view text, const std::string& source,
                                  const nlohmann::json::parser_callback_t& keeps) {
  text = without_fence(text);
  if (std::ranges::count(text, '[') + std::ranges::count(text, '{') > max_json_depth) {
    DepthGuard guard;
    nlohmann::json::sax_parse(text, &guard, nlohmann::json::input_format_t::json, true, true);
    if (guard.too_deep())
      throw InputError({source},
                       fmt::format("the JSON is nested beyond the limit of {}", max_json_depth));
  }
  try {
    return nlohmann::json::parse(text, keeps, true, true);
  } catch (const nlohmann::json::parse_error& error) {
    const std::string message = error.what();
    const auto line =
        static_cast<std::size_t>(std::ranges::count(text.substr(0, error.byte - 1), '\n')) + 1;
    throw InputError({source, line}, "not valid JSON, or cut short: " +
                                         message.substr(message.find(": ") + 2, 200));
  } catch (const nlohmann::json::exception& error) {
    throw InputError({source}, std::string("not valid JSON: ") + error.what());
  }
}

void Field::require_object() const {
  if (!value_->is_object())
    fail(std::string("expected an object, but found ") + value_->type_name());
}

std::optional<Field> Field::find(const std::string& key) const {
  require_object();
  const auto member = value_->find(key);
  if (member == value_->end() || member->is_null()) return std::nullopt;
  return Field(*member, source_, path_to(key));
}

Field Field::operator[](const std::string& key) const {
  if (std::optional<Field> member = find(key)) return std::move(*member);
  throw FieldError(source_, path_to(key), "this field is required");
}

void Field::allow_only(const std::vector<std::string>& keys) const {
  require_object();
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    if (std::ranges::find(keys, member.key()) != keys.end()) continue;
    throw FieldError(source_, path_to(member.key()),
                     unknown_name("field", member.key(), keys).what());
  }
}

std::vector<Field> Field::items() const {
  if (!value_->is_array()) fail(std::string("expected a list, but found ") + value_->type_name());
  std::vector<Field> fields;
  fields.reserve(value_->size());
  for (const nlohmann::json& item : *value_)
    fields.emplace_back(item, source_, fmt::format("{}[{}]", path_, fields.size()));
  return fields;
}

std::vector<Field> Field::items_of(const std::string& key) const {
  const std::optional<Field> list = find(key);
  return list ? list->items() : std::vector<Field>();
}

std::vector<std::pair<std::string, Field>> Field::members_of(const std::string& key) const {
  std::vector<std::pair<std::string, Field>> members;
  if (const std::optional<Field> object = find(key)) {
    object->require_object();
    for (const auto& member : object->value_->items()) {
      members.emplace_back(member.key(),
                           Field(member.value(), source_, object->path_to(member.key())));
    }
  }
  return members;
}

double Field::number(double low, double high) const {
  if (!value_->is_number())
    fail(std::string("expected a number, but found ") + value_->type_name());
  const auto value = value_->get<double>();
  if (value < low) fail(fmt::format("{} is below the least allowed, {}", value, low));
  if (!(value <= high)) fail(fmt::format("{} is above the limit of {}", value, high));
  return value;
}

std::int64_t Field::integer(std::int64_t low, std::int64_t high) const {
  const double value = number(static_cast<double>(low), static_cast<double>(high));
  if (value != std::floor(value)) fail(fmt::format("{} is not a whole number", value));
  return static_cast<std::int64_t>(value);
}

Bytes Field::bytes() const {
  return value_->is_string() ? parsed(parse_bytes) : integer(0, max_bytes);
}

std::string Field::text() const {
  if (!value_->is_string()) fail(std::string("expected text, but found ") + value_->type_name());
  return value_->get<std::string>();
}

bool Field::flag() const {
  if (!value_->is_boolean())
    fail(std::string("expected true or false, but found ") + value_->type_name());
  return value_->get<bool>();
}

void Field::require_format(const std::string& format, int newest_version) const {
  const Field kind = (*this)["format"];
  if (kind.text() != format)
    kind.fail(fmt::format(R"(expected "{}", but this file is "{}")", format, kind.text()));
  const Field version = (*this)["version"];
  if (version.count() > newest_version) {
    version.fail(
        fmt::format("the file has version {}, from a newer collcast; this one reads up to version "
                    "{}, so upgrade it",
                    version.count(), newest_version));
  }
}

}  // namespace collcast
