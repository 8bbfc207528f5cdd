#include <set>

#include "models/files/text_file.hpp"
#include "probes/logs/log.hpp"

namespace collcast {
namespace {

class NcclReader {
 public:
  explicit NcclReader(Log& log) : log_(log) {}

  bool read() {
    bool recognised = false;
    for (std::size_t line = 0; line < log_.lines.size(); ++line) {
      const std::vector<std::string_view> words = words_of(log_.lines[line], " \t#");
      if (words.empty()) continue;
      if (words[0] == "size" && find_column(words, {"busbw"})) {
        recognised = true;
        header_ = words;
      } else if (words[0] == "Rank" || words[0] == "nThread") {
        read_devices(words);
      } else if (!header_.empty() && to_number(words[0])) {
        read_row(line);
      } else {
        read_program_name(words);
      }
    }
    return recognised;
  }

 private:
  void read_program_name(const std::vector<std::string_view>& words) {
    for (const std::string_view word : words) {
      if (!word.ends_with("_perf") && !word.ends_with("_perf_mpi")) continue;
      const std::string_view name = word.substr(word.rfind('/') + 1);
      program_ = name.substr(0, name.rfind("_perf"));
    }
  }

  void read_devices(const std::vector<std::string_view>& words) {
    if (words[0] == "nThread") {
      ranks_on_.clear();
      header_.clear();
    } else if (const auto on = std::ranges::find(words, "on"); words.end() - on > 1) {
      ranks_on_[on[1]].insert(words[1]);
    }
  }

  /// Older versions do not print which program ran, but their columns give it away.
  [[nodiscard]] std::optional<Collective> collective_for(bool reduces, bool has_root,
                                                         bool in_blocks, std::size_t line) const {
    if (!program_.empty()) return find_named<Collective>(program_);
    if (log_.options.collective) return log_.options.collective;
    if (!reduces && (in_blocks || !has_root)) {
      throw InputError(
          log_.place(line),
          "this nccl-tests log does not say which collective ran; name it with --collective");
    }
    if (!reduces) return Collective::bcast;
    return in_blocks  ? Collective::reduce_scatter
           : has_root ? Collective::reduce
                      : Collective::allreduce;
  }

  void read_row(std::size_t line) {
    const auto time_column = find_column(header_, {"time"});
    const std::vector<std::string_view> words = log_.row_at(line, time_column.value_or(0) + 2);
    const auto cell = [&](const char* name) {
      const auto column = find_column(header_, {name});
      return column && *column < words.size() ? words[*column] : std::string_view();
    };
    if (words.empty() || !time_column || !to_number(cell("count"))) return;
    Measurement row{.time_us = log_.number(words[*time_column], line),
                    .statistic = Statistic::mean,
                    .datatype = find_named<Datatype>(cell("type")).value_or(Datatype::int8),
                    .library = "NCCL",
                    .gpu_buffers = true};
    // `size` is the whole buffer, and `count` one rank's vector or block.
    row.bytes = std::min(max_bytes, log_.size(cell("count"), line) *
                                        width_of(row.datatype.value_or(Datatype::int8)));
    const std::optional<Op> op = find_named<Op>(cell("redop"));
    const bool has_root = to_number(cell("root")).value_or(-1) >= 0;
    const auto collective =
        collective_for(op.has_value(), has_root, log_.size(words[0], line) > row.bytes, line);
    if (!collective)
      return log_.leave_out(line, "there is no model for nccl-tests' " + std::string(program_));
    row.kind = *collective;
    row.op = op.value_or(Op::sum);
    for (const auto& [host, ranks] : ranks_on_) {
      row.ranks = row.ranks.value_or(0) + static_cast<Rank>(ranks.size());
      row.ranks_per_node =
          std::max(row.ranks_per_node.value_or(0), static_cast<Rank>(ranks.size()));
    }
    log_.add(row, line);
  }

  Log& log_;
  std::string_view program_;
  std::vector<std::string_view> header_;
  std::map<std::string_view, std::set<std::string_view>> ranks_on_;
};

}  // namespace

bool read_nccl(Log& log) {
  return log.text.find("busbw") != std::string_view::npos && NcclReader(log).read();
}

}  // namespace collcast
