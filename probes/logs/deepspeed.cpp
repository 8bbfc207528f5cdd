#include <fmt/format.h>

#include <cmath>

#include "models/files/text_file.hpp"
#include "probes/logs/log.hpp"
#include "probes/logs/profile_readers.hpp"

namespace collcast {
namespace {

struct SummaryRow {
  std::string name;
  double bytes = 0;
  double calls = 0;
  double time_s = 0;
  double moved_bytes = 0;  ///< By its rate and its mean time: the whole buffer.
  double bus_ratio = 0;
};

/// `6.0 MB  800  7040.00  8.80  91.51  85.79`, in which a MB has 2^20 bytes.
std::optional<SummaryRow> summary_row(const Log& log, std::size_t line, const std::string& name) {
  std::vector<std::string_view> words = words_of(log.lines[line]);
  if (!words.empty() && words[0] == "0B") words.insert(words.erase(words.begin()), {"0", "B"});
  constexpr std::array<std::string_view, 5> units = {"B", "KB", "MB", "GB", "TB"};
  if (words.size() < 2 || std::ranges::count(units, words[1]) == 0 || !to_number(words[0]))
    return std::nullopt;
  if (words.size() < 7) throw InputError(log.place(line), "the row is cut short");
  const auto amount = [&](std::size_t index) {
    const double value = log.number(words[index], line);
    if (!(value >= 0 && value < 1e12))
      throw InputError(log.place(line), "a size, count or time is negative or impossibly large");
    return value;
  };
  const auto power = static_cast<int>(std::ranges::find(units, words[1]) - units.begin());
  return SummaryRow{name,
                    std::min<double>(std::ldexp(amount(0), 10 * power), max_bytes),
                    amount(2),
                    amount(3) / 1e3,
                    amount(5) * amount(4) * 1e6 / 8,
                    amount(5) > 0 ? amount(6) / amount(5) : 0};
}

/// Each summary counts from the start of the run, so the last holds all.
std::vector<SummaryRow> last_summary(const Log& log) {
  std::vector<SummaryRow> rows;
  std::string name;
  bool is_in_summary = false;
  for (std::size_t line = 0; line < log.lines.size(); ++line) {
    const std::string key = name_key(log.lines[line]);
    if (key.starts_with("commopmessagesize")) {
      is_in_summary = key.find("straggler") == std::string::npos;
      if (is_in_summary) rows.clear();
    } else if (is_in_summary) {
      if (const std::optional<SummaryRow> row = summary_row(log, line, name)) rows.push_back(*row);
      if (words_of(log.lines[line]).size() == 1) name = log.lines[line].substr(0, 80);
    }
  }
  return rows;
}

}  // namespace

std::optional<Collective> torch_collective(std::string_view name) {
  const std::string key = name_key(name);
  for (const char* start : {"send", "recv", "isend", "irecv"}) {
    if (key == start) return Collective::pingpong;
  }
  for (const char* start : {"allreduce", "allgather", "alltoall", "reducescatter", "reduce",
                            "broadcast", "barrier", "gather", "scatter"}) {
    if (key.starts_with(start)) return find_named<Collective>(start);
  }
  return std::nullopt;
}

Profile read_deepspeed(std::string_view text, const std::string& source, const ImportOptions& job) {
  if (!job.ranks)
    throw InputError({source}, "DeepSpeed's summary does not say how many GPUs ran; give --ranks");
  const Rank ranks = *job.ranks;
  Profile profile{.source = source, .library = "NCCL"};
  for (const SummaryRow& row : last_summary(Log(text, source, job))) {
    const std::optional<Collective> collective = torch_collective(row.name);
    if (!collective || collective == Collective::barrier) {
      profile.unmodelled.push_back({row.name, row.calls, row.time_s});
      continue;
    }
    // Versions differ in whether they print one rank's block or all, and the rate tells which.
    const bool is_whole = is_sized_per_block(*collective) &&
                          row.moved_bytes < std::sqrt(std::max(2, ranks)) * row.bytes;
    const Rank members = collective == Collective::pingpong ? 2 : ranks;
    profile.entries.push_back(
        {*collective, 2 * std::llround(row.bytes / (is_whole ? ranks : 1) / 2), members,
         members == ranks ? std::min(ranks, job.ranks_per_node.value_or(1)) : 1, row.calls,
         row.time_s});
    profile.entries.back().datatype = name_of(Datatype::float16);
    constexpr double rounding = 0.02;
    if (is_sized_per_block(*collective) && row.moved_bytes > mebibyte &&
        std::abs(row.bus_ratio - (ranks - 1.0) / ranks) > rounding)
      add_once(profile.warnings, fmt::format("the bus bandwidth of {} is not that of {} ranks; is "
                                             "--ranks right?",
                                             printable(row.name), ranks));
  }
  profile.assumed.push_back(
      fmt::format("DeepSpeed does not record groups or datatypes, so each call is taken to span "
                  "all {} GPUs, {} on a node, with 16-bit elements",
                  ranks, std::min(ranks, job.ranks_per_node.value_or(1))));
  return profile;
}

}  // namespace collcast
