#include <fmt/format.h>

#include <set>

#include "models/files/text_file.hpp"
#include "probes/logs/job.hpp"
#include "probes/logs/rows.hpp"

namespace collcast {
namespace {

struct OsuBenchmark {
  std::string_view title;  ///< As `name_key` gives it, between the interface and `Test`.
  std::string_view program;
  Kind kind;
};

/// Any other title is left out under its own name, so that no new benchmark passes for an old one.
constexpr auto osu_benchmarks = std::to_array<OsuBenchmark>({
    {"latency", "latency", Collective::pingpong},
    {"multilatency", "multi_lat", Probe::pairs},
    {"bandwidth", "bw", Probe::gap},
    {"bidirectionalbandwidth", "bibw", Probe::two_way_gap},
    {"multiplebandwidthmessagerate", "mbw_mr", Probe::streams},
    {"allreducelatency", "allreduce", Collective::allreduce},
    {"reducelatency", "reduce", Collective::reduce},
    {"broadcastlatency", "bcast", Collective::bcast},
    {"barrierlatency", "barrier", Collective::barrier},
    {"scatterlatency", "scatter", Collective::scatter},
    {"gatherlatency", "gather", Collective::gather},
    {"allgatherlatency", "allgather", Collective::allgather},
    {"alltoallpersonalizedexchangelatency", "alltoall", Collective::alltoall},
    {"alltoalllatency", "alltoall", Collective::alltoall},
    {"reducescatterlatency", "reduce_scatter", Collective::reduce_scatter},
});

/// The program that prints the rows of `pattern`.
bool is_osu_program(std::string_view program, const Measurement& pattern) {
  if (pattern.is(Probe::other_benchmark)) return program.starts_with("osu_");
  const auto benchmark = std::ranges::find(osu_benchmarks, pattern.kind, &OsuBenchmark::kind);
  return program.starts_with("osu_") &&
         program.substr(0, program.find('.'))
             .ends_with(fmt::format("_{}{}", pattern.nonblocking ? "i" : "", benchmark->program));
}

/// `words` are those of a title such as `OSU MPI-CUDA Non-blocking Allreduce Latency Test v7.4`.
std::optional<Measurement> osu_pattern(std::span<const std::string_view> words, bool keeps_all) {
  if (name_key(words[0]) != "osu") return std::nullopt;
  words = words.subspan(1);
  Measurement pattern;
  const std::string interface = lower_case(words[0].substr(0, words[0].find('-')));
  if (interface == "mpi" || interface == "nccl" || interface == "rccl") {
    // OSU adds a suffix only for a device's buffers: CUDA, ROCM, SYCL, ZE and so on.
    pattern.gpu_buffers = words[0] != words[0].substr(0, interface.size()) || interface != "mpi";
    if (interface != "mpi") pattern.library = interface == "nccl" ? "NCCL" : "RCCL";
    words = words.subspan(1);
  }
  std::string name;
  for (const std::string_view word : words) {
    if (name_key(word) == "test") break;
    name += name_key(word);
  }
  constexpr std::string_view nonblocking = "nonblocking";
  pattern.nonblocking = name.starts_with(nonblocking);
  if (pattern.nonblocking) name.erase(0, nonblocking.size());
  const auto benchmark = std::ranges::find(osu_benchmarks, name, &OsuBenchmark::title);
  if (benchmark == osu_benchmarks.end()) {
    pattern.kind = Probe::other_benchmark;
    pattern.algorithm = name.substr(
        0, std::min({name.find("personalized"), name.rfind("latency"), std::size_t{60}}));
    return keeps_all && !pattern.algorithm.empty() ? std::optional(pattern) : std::nullopt;
  }
  pattern.kind = benchmark->kind;
  return pattern;
}

/// A column's name may have spaces, and ends with its unit or is one of a few plain words.
std::vector<std::string_view> osu_columns(std::string_view header) {
  std::vector<std::string_view> columns;
  const char* begin = nullptr;
  for (const std::string_view word : words_of(header, " \t#|")) {
    const std::string key = name_key(word);
    if (begin == nullptr && key == "b") continue;
    if (begin == nullptr) begin = word.data();
    if (word.ends_with(')') || word.ends_with(']') || key == "size" || key == "iterations" ||
        key == "validation" || key == "mbs" || key == "messagess") {
      columns.emplace_back(begin, word.data() + word.size());
      begin = nullptr;
    }
  }
  return columns;
}

class OsuReader {
 public:
  explicit OsuReader(Log& log) : log_(log), jobs_(log) {}

  bool read() {
    for (std::size_t line = 0; line < log_.lines.size(); ++line) {
      const std::string_view text = log_.lines[line];
      const bool starts_with_digit = !text.empty() && text[0] >= '0' && text[0] <= '9';
      if (!starts_with_digit && read_heading(line)) continue;
      const std::optional<RowScanner::Row> row = rows_ ? rows_->read(line) : std::nullopt;
      if (row)
        read_row(*row);
      else
        jobs_.read(line);
    }
    end_table();
    return recognised_;
  }

 private:
  /// Markdown swallows a heading's `#`, so it is not needed.
  bool read_heading(std::size_t line) {
    const std::string_view text = log_.lines[line];
    const std::string key = name_key(text);
    const std::vector<std::string_view> words = words_of(text, " \t#*|");
    const auto is_test = [](std::string_view word) { return name_key(word) == "test"; };
    if (words.size() > 2 && (name_key(words[0]) == "osu" || words[0].starts_with("OMB")) &&
        std::ranges::any_of(words, is_test)) {
      begin_benchmark(words, line);
    } else if (is_header(key, text)) {
      begin_table(line);
    } else if (key.starts_with("benchmarking") || key.starts_with("nthread") ||
               (key.find("repetitions") != std::string::npos && key.ends_with("sec"))) {
      end_table();
    } else if (key.starts_with("datavalidationerror")) {
      if (!has_failed_) log_.warn(line, "the benchmark found wrong results: " + std::string(text));
    } else {
      return pattern_ && read_comment(key, line);
    }
    return true;
  }

  [[nodiscard]] bool is_header(const std::string& key, std::string_view text) const {
    // A comma makes it a CSV.
    if (!text.starts_with('#') && text.find_first_of(",;") != std::string_view::npos) return false;
    const bool has_title = recognised_ && (text.starts_with('#') || key.ends_with("us"));
    return key.starts_with("sizeavglatency") || key.starts_with("sizebandwidthmbs") ||
           key.starts_with("sizembs") || key.starts_with("sizeoverallus") ||
           (key.starts_with("sizelatency") && (text.starts_with('#') || recognised_)) ||
           (key.starts_with("avglatencyus") && text.starts_with('#')) ||
           (has_title && (key.starts_with("size") || key.starts_with("avglatency") ||
                          key.starts_with("overallus")));
  }

  void begin_benchmark(const std::vector<std::string_view>& words, std::size_t line) {
    end_table();
    recognised_ = is_announced_ = true;
    pattern_ = osu_pattern(words, log_.options.keeps_all);
    job_ = jobs_.take(line, [&](std::string_view program) {
      return pattern_ && is_osu_program(program, *pattern_);
    });
    if (pattern_) return;
    const std::string_view title(words[0].begin(), words.back().end());
    log_.leave_out(line, "there is no model for " + std::string(title.substr(0, 100)));
  }

  /// People paste a second table under the first without its title.
  void begin_untitled(std::size_t line, const std::vector<std::string_view>& columns) {
    const std::optional<Measurement> above = pattern_;
    const bool is_like_above = recognised_ && columns == header_;
    if (is_like_above && !above && !jobs_.has_new_job()) return;
    job_ = jobs_.take(line, [](std::string_view program) { return program.starts_with("osu_"); });
    pattern_.reset();
    for (const OsuBenchmark& benchmark : osu_benchmarks) {
      for (const bool nonblocking : {false, true}) {
        const Measurement named{.kind = benchmark.kind, .nonblocking = nonblocking};
        if (is_osu_program(job_.program, named) && !pattern_) pattern_ = named;
      }
    }
    if (!job_.program.empty()) {
      if (!pattern_) log_.leave_out(line, "there is no model for " + job_.program);
      return;
    }
    const bool is_rate = find_column(columns, {"Bandwidth (MB/s)", "MB/s"}).has_value();
    if (is_like_above && above) {
      pattern_ = Measurement{.kind = above->kind,
                             .algorithm = above->algorithm,
                             .library = above->library,
                             .gpu_buffers = above->gpu_buffers,
                             .nonblocking = above->nonblocking};
    } else if (log_.options.collective && !is_rate) {
      pattern_ = Measurement{.kind = *log_.options.collective,
                             .nonblocking = find_column(columns, {"Overall(us)"}).has_value()};
    } else if (find_column(columns, {"Latency (us)", "Bandwidth (MB/s)"})) {
      pattern_ = Measurement{.kind = is_rate ? Kind(Probe::gap) : Collective::pingpong};
    } else if (recognised_ || is_rate) {
      return log_.leave_out(line, "this OSU table has lost its title; put that back above it");
    } else {
      throw InputError(log_.place(line),
                       "this OSU table has lost its title; name its collective with --collective");
    }
    if (is_like_above || !log_.options.collective || is_rate) {
      log_.assume(
          fmt::format("the untitled table on line {} is {}", line + 1, kind_name(pattern_->kind)));
    }
  }

  bool read_comment(const std::string& key, std::size_t line) {
    Measurement& pattern = pattern_.value();
    if (key.starts_with("datatype")) {
      // With several types, each has a table under the one title.
      is_announced_ = true;
      if (pattern.collective())
        pattern.datatype = find_named<Datatype>(key.substr(std::string_view("datatype").size()));
    } else if (key.starts_with("sendbufferon") || key.starts_with("rank0memoryon")) {
      pattern.gpu_buffers =
          key.find("device") != std::string::npos || key.find("managed") != std::string::npos;
    } else if (key.starts_with("pairs") && pattern.is(Probe::streams)) {
      const std::vector<std::string_view> words = words_of(log_.lines[line], " \t#[]:");
      if (words.size() < 2 || key.ends_with("varied")) {
        log_.leave_out(line, "there is no model for osu_mbw_mr with a varied window");
        pattern_.reset();
        return true;
      }
      pattern.ranks =
          2 * static_cast<Rank>(std::clamp<Bytes>(log_.size(words[1], line), 1, max_ranks / 2));
    } else {
      return false;
    }
    return true;
  }

  void begin_table(std::size_t line) {
    const std::vector<std::string_view> columns = osu_columns(log_.lines[line]);
    // A heading that is only repeated changes nothing, unless the sizes then start again.
    if (rows_ && columns == header_ && !is_announced_ && !jobs_.has_new_job()) {
      rows_->read(line);
      return;
    }
    end_table();
    if (!is_announced_) begin_untitled(line, columns);
    recognised_ = true;
    is_announced_ = has_failed_ = false;
    header_ = columns;
    if (!pattern_) return;
    const auto column = [&](std::initializer_list<std::string_view> names) {
      return find_column(columns, names);
    };
    min_column_ = column({"Min Latency(us)", "Min Comm.(us)"});
    max_column_ = column({"Max Latency(us)", "Max Comm.(us)"});
    const bool is_rate = is_other_rate() || pattern_->is(Probe::gap) ||
                         pattern_->is(Probe::two_way_gap) || pattern_->is(Probe::streams);
    const auto mean = is_rate ? column({"Bandwidth (MB/s)", "Bi-Bandwidth (MB/s)", "MB/s"})
                              : column({"Avg Latency(us)", "Pure Comm.(us)", "Latency (us)"});
    if (column({"Transmit Size"}))
      return log_.leave_out(line, "there is no model for derived datatypes");
    if (!mean) return log_.leave_out(line, "the heading is cut short, or names no time or rate");
    mean_column_ = *mean;
    validation_column_ = column({"Validation"});
    has_size_ = column({"Size"}).has_value();
    describe_rows(line);
    rows_.emplace(log_, RowScanner::Shape{columns.size(), has_size_});
  }

  [[nodiscard]] bool is_other_rate() const {
    return pattern_ && pattern_->is(Probe::other_benchmark) &&
           find_column(header_, {"Bandwidth (MB/s)"});
  }

  void describe_rows(std::size_t line) {
    described_ = pattern_.value();
    // One rate covers all the messages in flight at once.
    messages_at_once_ = described_.is(Probe::two_way_gap)              ? 2
                        : described_.is(Probe::gap) || is_other_rate() ? 1
                                                                       : 0;
    const bool is_streams = described_.is(Probe::streams);
    describe_job(described_, job_, log_, line);
    if (is_streams) {
      if (!described_.ranks && described_.is(Probe::streams))
        throw InputError(log_.place(line), "the line that counts the pairs is lost; give --ranks");
      messages_at_once_ = std::max(1, described_.ranks.value_or(2) / 2);
    }
    const std::optional<Collective> collective = described_.collective();
    if (!collective) return;
    if (!described_.datatype) {
      described_.datatype = log_.options.datatype.value_or(
          is_reduction(*collective) ? Datatype::float32 : Datatype::int8);
    }
    described_.statistic =
        max_column_ && log_.options.statistic != Statistic::mean ? Statistic::max : Statistic::mean;
    if (!described_.ranks &&
        !unsized_.emplace(*collective, described_.datatype, described_.nonblocking).second) {
      log_.assume(fmt::format("the tables of {} that have no launch line ran on the same ranks",
                              name_of(*collective)));
    }
  }

  void read_row(const RowScanner::Row& found) {
    const std::size_t line = found.line;
    if (found.restarts) {
      begin_untitled(line, header_);
      if (!pattern_) return end_table();
      describe_rows(line);
    }
    const auto value = [&](std::size_t column) { return log_.number(found.cells[column], line); };
    Measurement row = described_;
    row.bytes = has_size_ ? log_.size(found.cells[0], line) : 0;
    row.time_us = value(mean_column_);
    if (min_column_ && max_column_)
      row.rank_times = {value(*min_column_), row.time_us, value(*max_column_)};
    if (row.collective() && row.statistic == Statistic::max)
      row.time_us = value(max_column_.value_or(mean_column_));
    if (messages_at_once_ > 0 && row.time_us != 0)
      row.time_us = static_cast<double>(row.bytes) * messages_at_once_ / row.time_us;
    row.wrong_results = validation_column_ && found.cells[*validation_column_] == "Fail";
    has_failed_ = has_failed_ || row.wrong_results;
    if (row.is(Collective::reduce_scatter)) return log_.add_whole_buffer(row, "OSU", line);
    log_.add(row, line);
  }

  void end_table() {
    if (rows_) rows_->finish();
    rows_.reset();
  }

  Log& log_;
  JobReader jobs_;
  Job job_;
  bool recognised_ = false;
  bool is_announced_ = false;  ///< A title or a datatype has come since the last heading.
  bool has_failed_ = false;
  std::optional<Measurement> pattern_;  ///< What the title and comments say.
  Measurement described_;               ///< With what the job and the heading say.
  std::set<std::tuple<Collective, std::optional<Datatype>, bool>> unsized_;
  std::vector<std::string_view> header_;
  std::optional<RowScanner> rows_;
  std::size_t mean_column_ = 0;
  std::optional<std::size_t> min_column_;
  std::optional<std::size_t> max_column_;
  std::optional<std::size_t> validation_column_;
  int messages_at_once_ = 0;  ///< 0 where the column is a time.
  bool has_size_ = false;
};

}  // namespace

bool read_osu(Log& log) {
  return log.mentions({"osu ", "omb", "latency", "mb/s", "overall(us)"}) && OsuReader(log).read();
}

}  // namespace collcast
