#include "models/units.hpp"

#include <charconv>
#include <cmath>
#include <memory>

#include "models/error.hpp"
#include "models/names.hpp"

namespace collcast {

std::optional<double> to_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const char* const end = std::to_address(text.end());
  const auto [stop, fault] = std::from_chars(std::to_address(text.begin()), end, value);
  if (fault != std::errc{} || stop != end) return std::nullopt;
  return value;
}

Bytes parse_bytes(std::string_view text) {
  const std::size_t digits = text.find_last_of("0123456789") + 1;
  const std::optional<double> number = to_number(trim(text.substr(0, digits)));
  std::string unit = lower_case(trim(text.substr(digits)));
  double scale = 1;
  if (const auto power = std::string_view("kmgt").find(unit[0]); power != std::string::npos) {
    scale = std::pow(1024.0, static_cast<double>(power + 1));
    unit.erase(0, unit.ends_with("ib") ? 2 : 1);
  }
  const std::string quoted = "\"" + std::string(text) + "\"";
  if (!number || !(*number >= 0) || !(unit.empty() || unit == "b")) {
    throw Error(quoted + " is not a size; write it like 4096, 4K or 1MiB");
  }
  const double bytes = *number * scale;
  if (bytes > static_cast<double>(max_bytes)) {
    throw Error(quoted + " is above the limit of " + format_bytes(max_bytes));
  }
  if (bytes != std::floor(bytes)) throw Error(quoted + " is not a whole number of bytes");
  return static_cast<Bytes>(bytes);
}

std::string format_bytes(Bytes bytes) {
  std::string unit = "B";
  for (const char* larger : {"KiB", "MiB", "GiB"}) {
    if (bytes == 0 || bytes % kibibyte != 0) break;
    bytes /= kibibyte;
    unit = larger;
  }
  return std::to_string(bytes) + " " + unit;
}

}  // namespace collcast
