#include <fmt/format.h>

#include <utility>

#include "models/files/text_file.hpp"
#include "probes/logs/job.hpp"
#include "probes/logs/rows.hpp"

namespace collcast {
namespace {

/// Takes `part` off the end of `name`, if it is there.
bool drop_suffix(std::string& name, std::string_view part) {
  const bool is_there = name.ends_with(part);
  if (is_there) name.resize(name.size() - part.size());
  return is_there;
}

class ImbReader {
 public:
  explicit ImbReader(Log& log) : log_(log), jobs_(log) {}

  bool read() {
    for (std::size_t line = 0; line < log_.lines.size(); ++line) {
      const std::string_view text = log_.lines[line];
      const bool starts_with_digit = !text.empty() && text[0] >= '0' && text[0] <= '9';
      if (!starts_with_digit && read_heading(line)) continue;
      if (!rows_ || !read_row(line)) jobs_.read(line);
    }
    end_table();
    return recognised_;
  }

 private:
  /// What the lines above one table say.
  struct Title {
    std::string name;
    std::optional<Rank> ranks;  ///< Of one group.
    int groups = 1;
    std::optional<Rank> partner;  ///< Of rank 0, in the first group.
  };

  bool read_heading(std::size_t line) {
    const std::string key = name_key(log_.lines[line]);
    const std::vector<std::string_view> words = words_of(log_.lines[line], " \t#=:;(*");
    const auto count_in = [&](std::string_view word) {
      return static_cast<Rank>(std::clamp<Bytes>(log_.size(word, line), 1, max_ranks));
    };
    if (log_.lines[line].find("#repetitions") != std::string_view::npos ||
        (key.find("repetitions") != std::string::npos && key.find("usec") != std::string::npos)) {
      begin_table(line);
    } else if (key.starts_with("benchmarking") && words.size() > 1 &&
               (words.size() == 2 || log_.lines[line].starts_with('#'))) {
      end_table();
      if (jobs_.has_new_job() || !has_job_) begin_job(line);
      title_ = {.name = printable(words[1].substr(0, words[1].find(',')).substr(0, 60))};
      is_announced_ = true;
    } else if (key.starts_with("processes") && words.size() > 1 && to_number(words[1])) {
      end_table();
      title_.ranks = count_in(words[1]);
      is_announced_ = true;
    } else if (words.size() > 3 && words[1] == "groups" && words[2] == "of") {
      title_.groups = count_in(words[0]);
      title_.ranks = count_in(words[3]);
    } else if (words.size() == 4 && words[0] == "Group" && words[1] == "0" && words[2] == "0") {
      title_.partner = count_in(words[3]);
    } else if (key.starts_with("allprocessesentering") || key.starts_with("osu") ||
               key.starts_with("nthread") || key.starts_with("sizeavglatency")) {
      end_table();
      return false;
    } else {
      return read_preamble(key, words, line);
    }
    return true;
  }

  bool read_preamble(const std::string& key, const std::vector<std::string_view>& words,
                     std::size_t line) {
    const auto says = [&](const char* part) { return key.find(part) != std::string::npos; };
    if (key.starts_with("mpidatatypeforreductions")) {
      reduction_type_ = find_named<Datatype>(words.back());
    } else if (key.starts_with("mpidatatype")) {
      data_type_ = find_named<Datatype>(words.back());
    } else if (key.starts_with("intel") && says("mpibenchmark")) {
      end_table();
      begin_job(line);
      // Only these three releases sized a Reduce_scatter by one rank's block.
      sizes_by_block_ = says("2019update1") || says("2019update2") || says("2019update3");
      gpu_buffers_ = gpu_buffers_ || says("gpu");
    } else if (says("imbmpi1gpu") || says("memalloctype")) {
      gpu_buffers_ = !says("memalloctypecpu") && !says("memalloctypehost");
      return false;
    } else {
      return false;
    }
    return true;
  }

  void begin_job(std::size_t line) {
    job_ = jobs_.take(line, [](std::string_view program) { return program.starts_with("IMB-"); });
    if (has_job_ && !job_.program.ends_with("GPU")) gpu_buffers_ = false;
    has_job_ = true;
  }

  [[nodiscard]] std::optional<Measurement> pattern_for(const Title& title) const {
    std::string name = name_key(title.name);
    const bool is_multi = name.starts_with("multi");
    if (is_multi) name.erase(0, std::string_view("multi").size());
    if (!drop_suffix(name, "specificsource")) drop_suffix(name, "anysource");
    // IMB-P2P pairs off all its ranks, as the multiple mode does.
    const Bytes in_all = std::min<Bytes>(max_ranks, Bytes{title.ranks.value_or(2)} * title.groups);
    const bool is_lone_pair = in_all == 2 && !is_multi;
    if (name == "pingpong") {
      if (is_lone_pair) return Measurement{};
      return Measurement{
          .kind = Probe::pairs,
          .ranks = title.ranks ? std::optional(static_cast<Rank>(in_all)) : std::nullopt};
    }
    if (name == "pingping" && is_lone_pair) return Measurement{.kind = Probe::exchange};
    if (name == "sendrecv" && !is_multi)
      return Measurement{.kind = Probe::ring_shift, .ranks = title.ranks};
    const bool nonblocking = name.starts_with('i');
    if (nonblocking) drop_suffix(name, "pure");
    const std::optional<Collective> collective =
        find_named<Collective>(name.substr(nonblocking ? 1 : 0));
    if (!collective || collective == Collective::pingpong) return std::nullopt;
    return Measurement{.kind = *collective,
                       .ranks = title.ranks,
                       .datatype = is_reduction(*collective) ? reduction_type_ : data_type_,
                       .nonblocking = nonblocking,
                       .groups = title.groups};
  }

  /// False if the table cannot be told from the one above it.
  bool begin_untitled(std::size_t line) {
    const bool is_first = title_.name.empty();
    if (is_first && !log_.options.collective && !find_column(header_, {"t[usec]"})) {
      throw InputError(log_.place(line),
                       "this IMB table has lost its title; name its collective with --collective");
    }
    const std::string name = is_first || (log_.options.collective && !is_announced_)
                                 ? name_of(log_.options.collective.value_or(Collective::pingpong))
                                 : title_.name;
    title_ = {.name = name, .ranks = is_announced_ ? title_.ranks : std::nullopt};
    // The job's ranks are no guide, since IMB also runs on fewer.
    job_.layout.ranks.reset();
    const std::optional<Measurement> pattern = pattern_for(title_);
    if (!is_first && pattern && !title_.ranks && !log_.options.ranks &&
        (pattern->collective() || pattern->is(Probe::ring_shift))) {
      log_.leave_out(line,
                     "this table has lost its title, so its ranks are not known; give --ranks, or "
                     "put back its \"# #processes\" line");
      return false;
    }
    log_.assume(fmt::format("the untitled table on line {} is {}", line + 1, name));
    return true;
  }

  void begin_table(std::size_t line) {
    const std::string_view header = log_.lines[line];
    // People turn these tables into CSV.
    const std::string_view separators = header.find(';') != std::string_view::npos   ? " \t|;"
                                        : header.find(',') != std::string_view::npos ? " \t|,"
                                                                                     : " \t|";
    std::vector<std::string_view> columns = words_of(header, separators);
    if (columns[0] == "#") columns.erase(columns.begin());
    recognised_ = true;
    // A heading that is only repeated changes nothing, unless the sizes then start again.
    if (rows_ && columns == header_) {
      rows_->read(line);
      heading_line_ = line;
      return;
    }
    end_table();
    const bool is_like_above = columns == header_;
    header_ = columns;
    if (!is_announced_ && !is_like_above && !title_.name.empty() && !log_.options.collective)
      return log_.leave_out(line, "this table has lost its title; put that back above it");
    const bool is_known = (is_announced_ && !title_.name.empty()) || begin_untitled(line);
    is_announced_ = false;
    size_column_ = find_column(columns, {"#bytes"});
    if (is_known && describe_rows(line))
      rows_.emplace(log_, RowScanner::Shape{columns.size(), size_column_ == 0, false, separators});
  }

  bool describe_rows(std::size_t line) {
    const std::optional<Measurement> pattern = pattern_for(title_);
    const auto column = [&](std::initializer_list<std::string_view> names) {
      return find_column(header_, names);
    };
    const auto time = column({"t_max[usec]", "t[usec]", "t_pure[usec]"});
    if (!pattern || !time) {
      const bool is_crowded = name_key(title_.name) == "pingping";
      log_.leave_out(line, pattern ? "the heading is cut short, or names no time"
                                   : "there is no model for IMB's " + title_.name +
                                         (is_crowded ? " between several pairs" : ""));
      return false;
    }
    pattern_ = *pattern;
    pattern_.gpu_buffers = gpu_buffers_;
    const bool has_next_as_partner = title_.groups > 1 && !title_.partner;
    describe_job(pattern_, job_, log_, line, has_next_as_partner ? 1 : title_.partner);
    min_column_ = column({"t_min[usec]"});
    mean_column_ = column({"t_avg[usec]"});
    defects_column_ = column({"defects"});
    time_column_ = *time;
    if (mean_column_ && pattern_.collective() && log_.options.statistic == Statistic::mean)
      pattern_.statistic = Statistic::mean;
    return true;
  }

  bool read_row(std::size_t line) {
    for (const char* failure : {"time-out", "out-of-mem", "int-overflow"}) {
      if (log_.lines[line].find(failure) == std::string_view::npos) continue;
      log_.leave_out(line, std::string("IMB reports ") + failure);
      return true;
    }
    const std::optional<RowScanner::Row> found = rows_.value().read(line);
    if (!found) return false;
    line = found->line;
    const std::size_t start = std::exchange(heading_line_, std::nullopt).value_or(line);
    if (found->restarts && !(begin_untitled(start) && describe_rows(start))) {
      end_table();
      return true;
    }
    const auto value = [&](std::size_t column) { return log_.number(found->cells[column], line); };
    Measurement row = pattern_;
    row.bytes = size_column_ ? log_.size(found->cells[*size_column_], line) : 0;
    row.time_us = value(time_column_);
    if (min_column_ && mean_column_) {
      row.rank_times = {value(*min_column_), value(*mean_column_), row.time_us};
      if (row.statistic == Statistic::mean) row.time_us = value(*mean_column_);
    }
    row.wrong_results = defects_column_ && value(*defects_column_) > 0;
    if (row.is(Collective::reduce_scatter) && !sizes_by_block_)
      log_.add_whole_buffer(row, "IMB", line);
    else
      log_.add(row, line);
    return true;
  }

  void end_table() {
    if (rows_) rows_->finish();
    rows_.reset();
    heading_line_.reset();
  }

  Log& log_;
  JobReader jobs_;
  Job job_;
  bool has_job_ = false;
  bool recognised_ = false;
  bool is_announced_ = false;  ///< A title or a rank count has come since the last heading.
  Title title_;
  std::optional<Datatype> data_type_ = log_.options.datatype.value_or(Datatype::int8);
  std::optional<Datatype> reduction_type_ = log_.options.datatype.value_or(Datatype::float32);
  bool sizes_by_block_ = false;
  bool gpu_buffers_ = false;
  Measurement pattern_;
  std::vector<std::string_view> header_;
  std::optional<std::size_t> heading_line_;  ///< Of a repeated heading.
  std::optional<RowScanner> rows_;
  std::size_t time_column_ = 0;
  std::optional<std::size_t> size_column_;
  std::optional<std::size_t> min_column_;
  std::optional<std::size_t> mean_column_;
  std::optional<std::size_t> defects_column_;
};

}  // namespace

bool read_imb(Log& log) { return log.mentions({"repetitions"}) && ImbReader(log).read(); }

}  // namespace collcast
