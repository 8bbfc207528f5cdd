#include "models/files/text_file.hpp"
#include "models/statistics.hpp"
#include "probes/logs/log.hpp"

namespace collcast {
namespace {

struct TimedCall {
  std::string name;
  Bytes bytes = 0;
  double duration_us = 0;
  std::size_t line = 0;
};

/// From the first that is not empty.
std::vector<std::string> cells_in(std::string_view line) {
  std::string text(line);
  std::erase(text, '"');
  for (const char separator : {';', '\t', ','}) {
    if (text.find(separator) != std::string::npos)
      return split(text.erase(0, text.find_first_not_of(separator)), separator);
  }
  const std::vector<std::string_view> words = words_of(text);
  return {words.begin(), words.end()};
}

/// call, bytes, start in seconds, duration in seconds
std::vector<TimedCall> read_calls(Log& log) {
  std::vector<TimedCall> calls;
  std::vector<std::size_t> unknown_lines;
  for (std::size_t line = 0; line < log.lines.size(); ++line) {
    const std::vector<std::string> words = cells_in(log.lines[line]);
    const std::string name = words.empty() ? "" : name_key(words[0]);
    if (name != "mpisend" && name != "mpirecv" && name != "mpiisend") {
      if (words.size() == 4 && to_number(words[1]) && to_number(words[3]))
        unknown_lines.push_back(line);
      continue;
    }
    // A number cut before its exponent would be read a million times too large.
    const bool lost_exponent = line + 1 == log.lines.size() && !log.text.ends_with('\n') &&
                               line > 0 &&
                               log.lines[line - 1].rfind('e') + 4 == log.lines[line - 1].size() &&
                               words.back().rfind('e') + 4 != words.back().size();
    if (words.size() < 4 || words[3].empty() || lost_exponent) {
      log.leave_out(line, "the row is cut short");
      continue;
    }
    const double duration_us = log.number(words[3], line) * 1e6;
    if (!(duration_us >= 0))
      throw InputError(log.place(line), "the duration is negative or not a number");
    calls.push_back({name, log.size(words[1], line), duration_us, line});
  }
  if (calls.empty()) return calls;
  for (const std::size_t line : unknown_lines)
    log.leave_out(line, "the call is not MPI_Send, MPI_Isend or MPI_Recv");
  return calls;
}

}  // namespace

bool read_simgrid(Log& log) {
  const std::vector<TimedCall> calls = read_calls(log);
  const bool is_pingpong = std::ranges::find(calls, "mpisend", &TimedCall::name) != calls.end();
  struct Samples {
    std::vector<double> times_us;
    std::size_t first_line = 0;
  };
  std::map<std::pair<Kind, Bytes>, Samples> groups;
  const auto record = [&](Kind kind, const TimedCall& call, double time_us) {
    groups.try_emplace({kind, call.bytes}, Samples{{}, call.line})
        .first->second.times_us.push_back(time_us);
  };
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const TimedCall& call = calls[index];
    if (call.name != "mpirecv") {
      record(Probe::send_overhead, call, call.duration_us);
    } else if (!is_pingpong) {
      record(Probe::receive_overhead, call, call.duration_us);
    } else if (index > 0 && calls[index - 1].name == "mpisend" &&
               calls[index - 1].bytes == call.bytes) {
      record(Collective::pingpong, call, (calls[index - 1].duration_us + call.duration_us) / 2);
    }
  }
  for (const auto& [key, samples] : groups) {
    log.add({.kind = key.first,
             .bytes = key.second,
             .time_us = median(samples.times_us),
             .spread = relative_spread(samples.times_us),
             .samples = static_cast<int>(samples.times_us.size()),
             .nonblocking = calls.front().name == "mpiisend"},
            samples.first_line);
  }
  return !calls.empty();
}

}  // namespace collcast
