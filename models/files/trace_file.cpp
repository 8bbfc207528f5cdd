#include "models/files/trace_file.hpp"

#include <filesystem>
#include <fstream>

#include "models/files/json.hpp"

namespace collcast {
namespace {

/// Fewer if the stream ends first. Memory follows what is there, and not what a heading promises.
std::string read_up_to(std::istream& stream, std::int64_t count) {
  std::string bytes;
  while (std::ssize(bytes) < count && stream) {
    const std::size_t known = bytes.size();
    const std::int64_t more = std::min<std::int64_t>(
        count - std::ssize(bytes), std::max<std::int64_t>(mebibyte, std::ssize(bytes)));
    bytes.resize(known + static_cast<std::size_t>(more));
    stream.read(bytes.data() + known, more);
    bytes.resize(known + static_cast<std::size_t>(stream.gcount()));
  }
  return bytes;
}

}  // namespace

bool opens_like_trace(std::string_view bytes) {
  return bytes.starts_with(std::string(R"({"format":")") + trace_format);
}

bool is_trace_file(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::ifstream file(path, std::ios::binary);
  constexpr int enough_bytes = 64;
  return opens_like_trace(read_up_to(file, enough_bytes));
}

Trace read_trace_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError({path}, "cannot read this file");
  return parse_trace(file, path);
}

Trace parse_trace(std::istream& bytes, const std::string& source) {
  std::string line;
  std::getline(bytes, line);
  const nlohmann::json label = parse_json(line, source);
  const Field first_line(label, source);
  first_line.require_format(trace_format, trace_version);
  const std::string block = read_up_to(bytes, first_line["heading_bytes"].bytes());
  std::string_view text = block;
  try {
    std::string_view rest = block;
    text = take_block(rest, true);
  } catch (const Error& error) {
    throw InputError({source},
                     std::string("in the list of ranks, before any event: ") + error.what());
  }
  const nlohmann::json json = parse_json(text, source);
  const Field heading(json, source);
  Trace trace{source, heading["library"].text()};
  for (const Field& rank : heading["ranks"].items())
    trace.ranks.push_back({rank["host"].text(), read_up_to(bytes, rank["bytes"].bytes())});
  if (trace.ranks.empty() || std::ssize(trace.ranks) > max_ranks)
    heading["ranks"].fail("no job has so many");
  return trace;
}

std::string trace_to_bytes(const Trace& trace) {
  const Json ranks = json_list(trace.ranks, [](const Trace::Process& rank) {
    return Json{{"host", rank.host}, {"bytes", rank.blocks.size()}};
  });
  std::string heading;
  append_block(heading, to_text(Json{{"library", trace.library}, {"ranks", ranks}}));
  const Json label = {
      {"format", trace_format}, {"version", trace_version}, {"heading_bytes", heading.size()}};
  std::string bytes = label.dump() + "\n" + heading;
  std::size_t total = bytes.size();
  for (const Trace::Process& rank : trace.ranks) total += rank.blocks.size();
  bytes.reserve(total);
  for (const Trace::Process& rank : trace.ranks) bytes += rank.blocks;
  return bytes;
}

}  // namespace collcast
