#include "models/files/text_file.hpp"
#include "probes/logs/log.hpp"

namespace collcast {
namespace {

class ImbReader {
 public:
  explicit ImbReader(Log& log) : log_(log) {}

  bool read() {
    bool recognised = false;
    for (std::size_t line = 0; line < log_.lines.size(); ++line) {
      const std::string_view text = log_.lines[line];
      if (!text.starts_with('#')) {
        if (time_column_) read_row(line);
        continue;
      }
      const std::string key = name_key(text);
      if (key.find("repetitions") != std::string::npos && key.find("usec") != std::string::npos) {
        recognised = true;
        begin_table(line);
      } else {
        read_comment(key, line);
      }
    }
    return recognised;
  }

 private:
  void read_comment(const std::string& key, std::size_t line) {
    const std::vector<std::string_view> words = words_of(log_.lines[line], " \t#=:(");
    const auto count_in = [&](std::string_view word) {
      return static_cast<Rank>(std::clamp<Bytes>(log_.size(word, line), 1, max_ranks));
    };
    if (key.starts_with("benchmarking")) {
      benchmark_ = key.substr(std::string_view("benchmarking").size());
      time_column_.reset();
      ranks_.reset();
    } else if (key.starts_with("processes") && words.size() > 1) {
      ranks_ = count_in(words[1]);
    } else if (key.find("groupsof") != std::string::npos && words.size() > 3 &&
               words[1] == "groups") {
      ranks_ = count_in(words[3]);
      log_.assume("groups that ran at the same time did not slow each other");
    } else if (key.starts_with("mpidatatypeforreductions")) {
      reduction_type_ = find_named<Datatype>(words.back());
    } else if (key.starts_with("mpidatatype")) {
      data_type_ = find_named<Datatype>(words.back());
    } else if (key.find("mpibenchmarks") != std::string::npos && key.starts_with("intel")) {
      // Only these three releases sized a Reduce_scatter by one rank's block.
      sizes_by_block_ = key.find("2019update1") != std::string::npos ||
                        key.find("2019update2") != std::string::npos ||
                        key.find("2019update3") != std::string::npos;
    } else if (key.starts_with("allprocessesentering") || key.starts_with("osu") ||
               key.starts_with("nthread")) {
      time_column_.reset();
    }
  }

  [[nodiscard]] std::optional<Measurement> pattern_for(std::string name) const {
    if (name.starts_with("multi")) name.erase(0, std::string_view("multi").size());
    if (name == "pingping" || (name == "sendrecv" && ranks_ == 2))
      return Measurement{.kind = Probe::exchange};
    const bool nonblocking = name.starts_with('i');
    if (name.ends_with("pure")) name.resize(name.size() - std::string_view("pure").size());
    const std::optional<Collective> collective =
        find_named<Collective>(name.substr(nonblocking ? 1 : 0));
    if (!collective) return std::nullopt;
    if (collective == Collective::pingpong) return Measurement{};
    return Measurement{.kind = *collective,
                       .ranks = ranks_,
                       .datatype = is_reduction(*collective) ? reduction_type_ : data_type_,
                       .nonblocking = nonblocking};
  }

  void begin_table(std::size_t line) {
    const std::string_view header = log_.lines[line];
    // People turn these tables into CSV.
    separators_ = header.find(';') != std::string_view::npos   ? " \t;"
                  : header.find(',') != std::string_view::npos ? " \t,"
                                                               : " \t";
    const std::vector<std::string_view> columns = words_of(header, separators_);
    if (benchmark_.empty()) {
      if (!log_.options.collective && !find_column(columns, {"t[usec]"})) {
        throw InputError(
            log_.place(line),
            "this IMB table has lost its title; name its collective with --collective");
      }
      benchmark_ = name_key(name_of(log_.options.collective.value_or(Collective::pingpong)));
      log_.assume("the untitled IMB table is " + benchmark_);
    }
    time_column_.reset();
    const std::optional<Measurement> pattern = pattern_for(benchmark_);
    if (!pattern) return log_.leave_out(line, "there is no model for IMB's " + benchmark_);
    pattern_ = *pattern;
    columns_ = columns.size();
    has_size_ = find_column(columns, {"#bytes"}).has_value();
    const auto mean = find_column(columns, {"t_avg[usec]"});
    const bool takes_mean =
        mean && pattern_.collective() && log_.options.statistic == Statistic::mean;
    time_column_ =
        takes_mean ? mean : find_column(columns, {"t_max[usec]", "t[usec]", "t_pure[usec]"});
    if (takes_mean) pattern_.statistic = Statistic::mean;
  }

  void read_row(std::size_t line) {
    for (const char* failure : {"time-out", "out-of-mem", "int-overflow"}) {
      if (log_.lines[line].find(failure) != std::string_view::npos)
        return log_.leave_out(line, std::string("IMB reports ") + failure);
    }
    const std::vector<std::string_view> words = log_.row_at(line, columns_, separators_);
    if (words.size() != columns_ || words.size() < 2 || !to_number(words[has_size_ ? 1 : 0]))
      return;
    Measurement row = pattern_;
    row.bytes = has_size_ ? log_.size(words[0], line) : 0;
    row.time_us = log_.number(words[time_column_.value_or(0)], line);
    if (row.is(Collective::reduce_scatter) && !sizes_by_block_ && row.bytes > 0) {
      const std::optional<Rank> ranks = ranks_ ? ranks_ : log_.options.ranks;
      if (!ranks)
        throw InputError(
            log_.place(line),
            "IMB gives the size of a whole Reduce_scatter; give the rank count with --ranks");
      if (!divide_among_ranks(row, *ranks))
        return log_.leave_out(line, "there is less than one element for each rank");
    }
    log_.add(row, line);
  }

  Log& log_;
  std::string benchmark_;
  std::optional<Rank> ranks_;
  std::optional<Datatype> data_type_ = log_.options.datatype.value_or(Datatype::int8);
  std::optional<Datatype> reduction_type_ = log_.options.datatype.value_or(Datatype::float32);
  bool sizes_by_block_ = false;
  Measurement pattern_;
  std::string_view separators_;
  std::optional<std::size_t> time_column_;
  std::size_t columns_ = 0;
  bool has_size_ = false;
};

}  // namespace

bool read_imb(Log& log) { return ImbReader(log).read(); }

}  // namespace collcast
