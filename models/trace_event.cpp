#include "models/trace_event.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "models/checksum.hpp"

namespace collcast {
namespace {

static_assert(std::endian::native == std::endian::little, "a trace is stored low byte first");

/// The commonest first, so that the mask of those that are not 0 is usually one byte.
constexpr std::array event_numbers = {&TraceEvent::computing_ns, &TraceEvent::call_ns,
                                      &TraceEvent::flags,        &TraceEvent::peer,
                                      &TraceEvent::tag,          &TraceEvent::bytes,
                                      &TraceEvent::communicator, &TraceEvent::datatype,
                                      &TraceEvent::op,           &TraceEvent::core_wait_ns};
constexpr std::array event_lists = {&TraceEvent::first_list, &TraceEvent::second_list};
constexpr std::size_t event_fields = event_numbers.size() + event_lists.size();

/// Seven bits to a byte, with the top bit set in all but the last.
void append_number(std::string& bytes, std::int64_t number) {
  auto rest = static_cast<std::uint64_t>(number);
  for (; rest >= 0x80; rest >>= 7) bytes.push_back(static_cast<char>(rest | 0x80));
  bytes.push_back(static_cast<char>(rest));
}

bool take_number(std::string_view& bytes, std::int64_t& number) {
  std::uint64_t value = 0;
  for (std::size_t index = 0; index < bytes.size() && 7 * index < 64; ++index) {
    const auto byte = static_cast<unsigned char>(bytes[index]);
    value |= std::uint64_t{byte & 0x7fU} << 7 * index;
    if (byte >= 0x80) continue;
    bytes.remove_prefix(index + 1);
    number = static_cast<std::int64_t>(value);
    return true;
  }
  return false;
}

struct BlockHead {
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;
};

std::uint64_t block_checksum(std::string_view content) {
  std::uint64_t sum = content.size();
  while (!content.empty()) {
    std::uint64_t word = 0;
    content.remove_prefix(content.copy(reinterpret_cast<char*>(&word), sizeof word));
    sum = mix(sum, word);
  }
  return sum;
}

}  // namespace

std::string name_of_call(TracedCall call) {
  if (is_regular_collective(call)) return name_of(static_cast<Collective>(call));
  constexpr std::array names = {
      "alltoallv", "allgatherv",       "gatherv", "scatterv",     "neighbours",
      "scan",      "new_communicator", "send",    "receive",      "wait",
      "poll",      "unpriced",         "file",    "communicator", "finalize"};
  return names.at(static_cast<std::size_t>(call) - static_cast<std::size_t>(TracedCall::alltoallv));
}

void append_event(std::string& bytes, const TraceEvent& event) {
  std::int64_t mask = 0;
  std::int64_t bit = 1;
  for (const auto number : event_numbers) mask |= event.*number != 0 ? bit : 0, bit *= 2;
  for (const auto list : event_lists) mask |= (event.*list).empty() ? 0 : bit, bit *= 2;
  bytes.push_back(static_cast<char>(event.call));
  append_number(bytes, mask);
  for (const auto number : event_numbers) {
    if (event.*number != 0) append_number(bytes, event.*number);
  }
  for (const auto list : event_lists) {
    if ((event.*list).empty()) continue;
    append_number(bytes, std::ssize(event.*list));
    for (const std::int64_t item : event.*list) append_number(bytes, item);
  }
}

bool take_event(std::string_view& bytes, TraceEvent& event) {
  if (bytes.empty() || static_cast<unsigned char>(bytes[0]) >= traced_calls) return false;
  event.call = static_cast<TracedCall>(bytes[0]);
  bytes.remove_prefix(1);
  std::int64_t mask = 0;
  if (!take_number(bytes, mask) || mask >> event_fields != 0) return false;
  const auto take_if_stored = [&](std::int64_t& number) {
    const bool is_stored = (mask & 1) != 0;
    mask >>= 1;
    number = 0;
    return !is_stored || take_number(bytes, number);
  };
  for (const auto number : event_numbers) {
    if (!take_if_stored(event.*number)) return false;
  }
  for (const auto list : event_lists) {
    std::int64_t length = 0;
    if (!take_if_stored(length) || length < 0 || length > std::ssize(bytes)) return false;
    (event.*list).resize(static_cast<std::size_t>(length));
    for (std::int64_t& item : event.*list) {
      if (!take_number(bytes, item)) return false;
    }
  }
  return true;
}

void append_block(std::string& bytes, std::string_view content) {
  const BlockHead head{content.size(), block_checksum(content)};
  bytes.append(reinterpret_cast<const char*>(&head), sizeof head).append(content);
}

std::string_view take_block(std::string_view& bytes, bool checks) {
  BlockHead head;
  if (bytes.copy(reinterpret_cast<char*>(&head), sizeof head) < sizeof head ||
      head.bytes > bytes.size() - sizeof head)
    throw Error("the trace is cut short, or damaged");
  const std::string_view content = bytes.substr(sizeof head, head.bytes);
  if (checks && block_checksum(content) != head.checksum) throw Error("the trace is damaged");
  bytes.remove_prefix(sizeof head + head.bytes);
  return content;
}

}  // namespace collcast
