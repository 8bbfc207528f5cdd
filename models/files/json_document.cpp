#include "models/files/json_document.hpp"

#include <sstream>

namespace collcast {
namespace {

/// Follows a parse, and notes where it was at the last value on the way to one field.
class FieldFinder : public nlohmann::json::json_sax_t {
 public:
  FieldFinder(std::string_view text, std::string wanted)
      : stream_{std::string(text)}, wanted_(std::move(wanted)) {}

  std::size_t find_offset() {
    nlohmann::json::sax_parse(stream_, this, nlohmann::json::input_format_t::json, true, true);
    return offset_;
  }

  bool null() override { return visit(); }
  bool boolean(bool /*value*/) override { return visit(); }
  bool number_integer(number_integer_t /*value*/) override { return visit(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return visit(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return visit(); }
  bool string(string_t& /*value*/) override { return visit(); }
  bool binary(binary_t& /*value*/) override { return visit(); }
  bool start_object(std::size_t /*size*/) override { return open(std::nullopt); }
  bool start_array(std::size_t /*size*/) override { return open(0); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    path_.resize(parents_.back().path_length);
    (path_ += path_.empty() ? "" : ".") += name;
    return true;
  }
  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  struct Parent {
    std::size_t path_length;
    std::optional<std::size_t> items;  ///< So far, in a list.
  };

  /// False, which ends the parse, at the field itself.
  bool visit() {
    if (!parents_.empty() && parents_.back().items) {
      path_.resize(parents_.back().path_length);
      path_ += "[" + std::to_string(parents_.back().items.value()++) + "]";
    }
    if (path_ == wanted_ || path_.empty() || wanted_.starts_with(path_ + ".") ||
        wanted_.starts_with(path_ + "["))
      offset_ =
          static_cast<std::size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    return path_ != wanted_;
  }
  bool open(std::optional<std::size_t> items) {
    const bool goes_on = visit();
    parents_.push_back({path_.size(), items});
    return goes_on;
  }
  bool close() {
    parents_.pop_back();
    return true;
  }

  std::istringstream stream_;
  std::string wanted_;
  std::string path_;
  std::vector<Parent> parents_;
  std::size_t offset_ = 1;
};

}  // namespace

FieldError with_line(const FieldError& error, std::string_view text, const std::string& source) {
  text = without_fence(text);
  // The parser has read one letter past a number, and that may be the line's end.
  const std::string_view before = text.substr(0, FieldFinder(text, error.field).find_offset() - 1);
  const SourceLine where{source, static_cast<std::size_t>(std::ranges::count(before, '\n')) + 1};
  const std::string prefix = FieldError(source, error.field, "").what();
  return {where.text(), error.field, std::string(error.what()).substr(prefix.size())};
}

}  // namespace collcast
