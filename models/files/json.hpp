#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "models/names.hpp"
#include "models/units.hpp"

namespace collcast {

/// For writing: it keeps keys in the order given.
using Json = nlohmann::ordered_json;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

template <typename Range, typename Convert>
Json json_list(const Range& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

/// Text that is not UTF-8, as a log's may be, gets replacement characters.
std::string to_text(const Json& json, int indent = 2);

constexpr int max_json_depth = 64;

/// Throws an error that names `source`, the line and the cause.
nlohmann::json parse_json(std::string_view text, const std::string& source);

/// A fault in one field of a JSON document.
class FieldError : public Error {
 public:
  FieldError(const std::string& source, const std::string& path, const std::string& cause)
      : Error((source.empty() ? "" : source + ": ") + (path.empty() ? "" : path + ": ") + cause),
        field(path) {}

  std::string field;
};

/// A value being read, which knows its place so that every complaint can name it.
class Field {
 public:
  Field(const nlohmann::json& value, std::string source, std::string path = "")
      : value_(&value), source_(std::move(source)), path_(std::move(path)) {}

  [[nodiscard]] const nlohmann::json& json() const { return *value_; }
  [[nodiscard]] const std::string& source() const { return source_; }
  [[noreturn]] void fail(const std::string& cause) const {
    throw FieldError(source_, path_, cause);
  }

  /// A member that is absent or null gives nothing.
  [[nodiscard]] std::optional<Field> find(const std::string& key) const;
  Field operator[](const std::string& key) const;
  /// Refuses any other member, so that a misspelt one is not passed over.
  void allow_only(const std::vector<std::string>& keys) const;
  [[nodiscard]] std::vector<Field> items() const;
  /// The items of a member that may be absent.
  [[nodiscard]] std::vector<Field> items_of(const std::string& key) const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> members_of(const std::string& key) const;

  static constexpr double largest_number = 1e15;
  [[nodiscard]] double number(double low = 0, double high = largest_number) const;
  [[nodiscard]] std::int64_t integer(std::int64_t low, std::int64_t high) const;
  [[nodiscard]] Rank count(Rank low = 1) const {
    return static_cast<Rank>(integer(low, max_ranks));
  }
  /// A number, or text such as "4KiB".
  [[nodiscard]] Bytes bytes() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool flag() const;

  /// Applies `parse` to the text, and blames this field for what it throws.
  template <typename Parser>
  auto parsed(const Parser& parse) const {
    const std::string value = text();
    try {
      return parse(value);
    } catch (const Error& error) {
      fail(error.what());
    }
  }
  template <typename Enum>
  [[nodiscard]] Enum named() const {
    return parsed(parse_named<Enum>);
  }

  /// Each sets `target` from the member `key`, if that is present.
  template <typename Target>
  void read_number(const std::string& key, Target& target, double low = 0) const {
    if (const auto member = find(key)) target = member->number(low);
  }
  template <typename Target>
  void read_count(const std::string& key, Target& target, Rank low = 1) const {
    if (const auto member = find(key)) target = member->count(low);
  }
  template <typename Target>
  void read_bytes(const std::string& key, Target& target) const {
    if (const auto member = find(key)) target = member->bytes();
  }
  template <typename Target>
  void read_text(const std::string& key, Target& target) const {
    if (const auto member = find(key)) target = member->text();
  }
  void read_flag(const std::string& key, bool& target) const {
    if (const auto member = find(key)) target = member->flag();
  }
  template <typename Enum>
  void read_named(const std::string& key, Enum& target) const {
    if (const auto member = find(key)) target = member->named<Enum>();
  }
  template <typename Enum>
  void read_named(const std::string& key, std::optional<Enum>& target) const {
    if (const auto member = find(key)) target = member->named<Enum>();
  }

  /// Checks the `format` and `version` of a stored file.
  void require_format(const std::string& format, int newest_version) const;

 private:
  [[nodiscard]] std::string path_to(const std::string& key) const {
    return path_.empty() ? key : path_ + "." + key;
  }
  void require_object() const;

  const nlohmann::json* value_;
  std::string source_;
  std::string path_;
};

}  // namespace collcast
