#include "probes/logs/torch_events.hpp"

#include <fmt/format.h>

#include <utility>

#include "models/files/json.hpp"

namespace collcast {
namespace {

class EventHandler final : public nlohmann::json_sax<nlohmann::json> {
 public:
  EventHandler(const std::string& source, const std::function<void(const TorchEvent&)>& visit)
      : source_(source), visit_(visit) {}

  TorchHeading heading;

  bool key(std::string& name) override {
    (depth_ == 1 ? section_ : key_) = name;
    if (depth_ == 1) is_in_events_ = name == "traceEvents";
    return true;
  }

  bool string(std::string& text) override {
    if (!is_in_events_) return true;
    if (depth_ == event_depth) {
      if (key_ == "cat") event_.category = text;
      if (key_ == "name") event_.name = text;
    } else if (depth_ == event_depth + 1) {
      if (key_ == "Collective name") event_.collective = text;
      if (key_ == "dtype") event_.datatype = text;
      if (key_ == "Process Group Name") event_.group_name = text;
      if (key_ == "Process Group Ranks") event_.group_ranks = text;
    }
    return true;
  }

  bool number_float(double value, const std::string& /*text*/) override {
    if (!(std::abs(value) < 1e18)) return true;
    if (is_in_events_ && depth_ == event_depth) {
      if (key_ == "ts") event_.begin_us = value;
      if (key_ == "dur") event_.length_us = value;
      if (key_ == "tid") event_.thread = value;
    } else if (is_in_events_ && depth_ == event_depth + 1) {
      if (key_ == "In msg nelems") event_.elements_in = value;
      if (key_ == "Out msg nelems") event_.elements_out = value;
      if (key_ == "Group size") event_.group_size = value;
    } else if (depth_ == 2 && section_ == "distributedInfo") {
      if (key_ == "rank") heading.rank = value;
      if (key_ == "world_size") heading.world_size = value;
    }
    return true;
  }
  bool number_integer(std::int64_t value) override {
    return number_float(static_cast<double>(value), {});
  }
  bool number_unsigned(std::uint64_t value) override {
    return number_float(static_cast<double>(value), {});
  }

  bool start_object(std::size_t /*members*/) override {
    if (depth_ == 2 && section_ == "deviceProperties") ++heading.devices;
    return start_array(0);
  }
  bool end_object() override {
    if (is_in_events_ && depth_ == event_depth) visit_(std::exchange(event_, {}));
    return end_array();
  }
  bool start_array(std::size_t /*items*/) override {
    if (++depth_ > max_json_depth)
      throw InputError({source_},
                       fmt::format("it is nested deeper than the limit of {}", max_json_depth));
    return true;
  }
  bool end_array() override {
    --depth_;
    return true;
  }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(binary_t& /*bytes*/) override { return true; }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view cause = error.what();
    throw InputError({source_}, fmt::format("the trace is damaged or cut short: {:.200}",
                                            cause.substr(cause.find("] ") + 2)));
  }

 private:
  static constexpr int event_depth = 3;

  const std::string& source_;
  const std::function<void(const TorchEvent&)>& visit_;
  int depth_ = 0;
  bool is_in_events_ = false;
  std::string section_;
  std::string key_;
  TorchEvent event_;
};

}  // namespace

TorchHeading visit_torch_events(std::istream& stream, const std::string& source,
                                const std::function<void(const TorchEvent&)>& visit) {
  EventHandler handler(source, visit);
  nlohmann::json::sax_parse(stream, &handler, nlohmann::json::input_format_t::json, true, true);
  return handler.heading;
}

}  // namespace collcast
