#include "models/files/text_file.hpp"
#include "probes/logs/log.hpp"

namespace collcast {
namespace {

/// A column's name may have spaces, and ends with its unit or is one of a few plain words.
std::vector<std::string_view> osu_columns(std::string_view header) {
  std::vector<std::string_view> columns;
  const char* begin = nullptr;
  for (const std::string_view word : words_of(header, " \t#")) {
    if (begin == nullptr) begin = word.data();
    const std::string key = name_key(word);
    if (word.ends_with(')') || key == "size" || key == "iterations" || key == "validation" ||
        key == "mbs" || key == "messagess") {
      columns.emplace_back(begin, word.data() + word.size());
      begin = nullptr;
    }
  }
  return columns;
}

class OsuReader {
 public:
  explicit OsuReader(Log& log) : log_(log) {}

  bool read() {
    bool recognised = false;
    for (std::size_t line = 0; line < log_.lines.size(); ++line) {
      const std::string_view text = log_.lines[line];
      if (!text.starts_with('#') && !text.starts_with("OSU MPI")) {
        if (time_column_) read_row(line);
        continue;
      }
      const std::string key = name_key(text);
      if (key.starts_with("osu") && key.find("test") != std::string::npos) {
        recognised = true;
        begin_benchmark(key, line);
      } else if (key.starts_with("sizeavglatency") || key.starts_with("sizelatency") ||
                 (pattern_ && (key.starts_with("size") || key.starts_with("avglatency") ||
                               key.starts_with("overallus")))) {
        if (!recognised) begin_untitled(key, line);
        recognised = true;
        begin_table(text);
      } else {
        read_comment(key, line);
      }
    }
    return recognised;
  }

 private:
  void begin_benchmark(const std::string& title, std::size_t line) {
    const auto says = [&](const char* part) { return title.find(part) != std::string::npos; };
    time_column_.reset();
    pattern_ = Measurement{.gpu_buffers = says("cuda") || says("rocm") || says("openacc") ||
                                          says("sycl") || says("nccl"),
                           .nonblocking = says("nonblocking")};
    if (says("nccl")) pattern_->library = "NCCL";
    using enum Collective;
    // Longer names come first, because they contain the shorter ones.
    for (const auto& [part, kind] :
         std::initializer_list<std::pair<const char*, std::optional<Kind>>>{
             {"neighbor", {}},
             {"persistent", {}},
             {"gatherv", {}},
             {"scatterv", {}},
             {"alltoallv", {}},
             {"alltoallw", {}},
             {"scatterblock", {}},
             {"bidirectional", {}},
             {"allreduce", allreduce},
             {"reducescatter", reduce_scatter},
             {"reduce", reduce},
             {"broadcast", bcast},
             {"barrier", barrier},
             {"allgather", allgather},
             {"gather", gather},
             {"scatter", scatter},
             {"alltoall", alltoall},
             {"put", {}},
             {"get", {}},
             {"accumulate", {}},
             {"swap", {}},
             {"fetch", {}},
             {"multithread", {}},
             {"multiprocess", {}},
             {"bandwidth", Probe::gap},
             {"latency", pingpong},
             {"", {}}}) {
      if (!says(part)) continue;
      if (!kind) break;
      pattern_->kind = *kind;
      if (const auto collective = pattern_->collective()) {
        pattern_->datatype = log_.options.datatype.value_or(
            is_reduction(*collective) ? Datatype::float32 : Datatype::int8);
      }
      return;
    }
    pattern_.reset();
    log_.leave_out(line, "there is no model for " + std::string(trim(log_.lines[line].substr(1))));
  }

  void begin_untitled(const std::string& header, std::size_t line) {
    if (!log_.options.collective && !header.starts_with("sizelatency")) {
      throw InputError(log_.place(line),
                       "this OSU table has lost its title; name its collective with --collective");
    }
    const Collective collective = log_.options.collective.value_or(Collective::pingpong);
    begin_benchmark(collective == Collective::pingpong ? "latency"
                    : collective == Collective::bcast  ? "broadcast"
                                                       : name_key(name_of(collective)),
                    line);
  }

  void read_comment(const std::string& key, std::size_t line) {
    if (!pattern_) return;
    if (key.starts_with("datatype")) {
      if (pattern_->collective())
        pattern_->datatype = find_named<Datatype>(key.substr(std::string_view("datatype").size()));
    } else if (key.starts_with("sendbufferon")) {
      pattern_->gpu_buffers =
          key.find("device") != std::string::npos || key.find("managed") != std::string::npos;
    } else if (key.starts_with("pairs") && !key.starts_with("pairs1window")) {
      log_.leave_out(line, "the rate of several pairs says nothing unless their nodes are known");
      pattern_.reset();
    } else if (key.starts_with("benchmarking") || key.starts_with("nthread")) {
      time_column_.reset();
    }
  }

  void begin_table(std::string_view header) {
    if (!pattern_) return;
    const std::vector<std::string_view> columns = osu_columns(header);
    columns_ = columns.size();
    has_size_ = find_column(columns, {"Size"}).has_value();
    const auto slowest = find_column(columns, {"Max Latency(us)", "Max Comm.(us)"});
    const auto mean = find_column(
        columns, {"Avg Latency(us)", "Pure Comm.(us)", "Latency (us)", "Bandwidth (MB/s)", "MB/s"});
    const bool takes_slowest =
        slowest && pattern_->collective() && log_.options.statistic != Statistic::mean;
    time_column_ = takes_slowest ? slowest : mean;
    if (pattern_->collective())
      pattern_->statistic = takes_slowest ? Statistic::max : Statistic::mean;
  }

  void read_row(std::size_t line) {
    if (!pattern_ || !time_column_) return;
    const std::vector<std::string_view> words = log_.row_at(line, columns_);
    // Job scripts print lines such as "2 nodes allocated" too.
    if (words.empty() || words.size() > columns_ ||
        (words.size() > 1 && !to_number(words[1].substr(0, words[1].find(',')))))
      return;
    Measurement row = *pattern_;
    row.bytes = has_size_ ? log_.size(words[0], line) : 0;
    row.time_us = log_.number(words[*time_column_], line);
    if (row.is(Probe::gap))
      row.time_us = row.time_us == 0 ? 0 : static_cast<double>(row.bytes) / row.time_us;
    if (row.is(Collective::reduce_scatter)) {
      if (!log_.options.ranks)
        throw InputError(
            log_.place(line),
            "OSU gives the size of a whole Reduce_scatter; give the rank count with --ranks");
      if (!divide_among_ranks(row, *log_.options.ranks))
        return log_.leave_out(line, "there is less than one element for each rank");
    }
    log_.add(row, line);
  }

  Log& log_;
  std::optional<Measurement> pattern_;
  std::optional<std::size_t> time_column_;
  std::size_t columns_ = 0;
  bool has_size_ = false;
};

}  // namespace

bool read_osu(Log& log) { return OsuReader(log).read(); }

}  // namespace collcast
