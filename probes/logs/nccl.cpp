#include <fmt/format.h>

#include <cmath>

#include "models/files/text_file.hpp"
#include "probes/logs/nccl_debug.hpp"
#include "probes/logs/nccl_table.hpp"

namespace collcast {
namespace {

/// What the lines around one table say.
struct NcclRun {
  std::vector<std::string> programs;  ///< Named above it.
  Job job;
  Rank gpus_in_process = 1;
  RankList ranks;
  std::vector<std::string_view> hosts;
  std::string gpu;
  NcclDebug debug;
  std::optional<NcclTable> table;
  std::size_t header_line = 0;
  std::optional<std::size_t> failure_line;
  bool has_copies = false;  ///< Several processes printed the heading.
};

struct BusRatio {
  double least = 0;
  double most = HUGE_VAL;

  /// The ranks of an Allreduce, whose ratio is 2(P-1)/P.
  [[nodiscard]] double fewest_ranks() const { return 2 / (2 - std::min(least, 2 - 1e-7)); }
  [[nodiscard]] double most_ranks() const { return most >= 2 ? HUGE_VAL : 2 / (2 - most); }
};

/// From the row that prints it most exactly, with room for rounding in the tool.
BusRatio bus_ratio_of(const std::deque<NcclRow>& rows) {
  constexpr double slack = 1.002;
  const NcclRow& best = *std::ranges::min_element(
      rows, {}, [](const NcclRow& row) { return row.most_bus_ratio - row.least_bus_ratio; });
  return {best.least_bus_ratio / slack, best.most_bus_ratio * slack};
}

std::optional<Rank> times_gpus(std::optional<Rank> processes, Rank gpus) {
  if (!processes || Bytes{*processes} * gpus > max_ranks) return std::nullopt;
  return *processes * gpus;
}

class NcclReader {
 public:
  explicit NcclReader(Log& log) : log_(log), jobs_(log) {}

  bool read() {
    for (std::size_t line = 0; line < log_.lines.size(); ++line) {
      if (!run_.table || !run_.table->read(line, run_.hosts)) read_other(line);
      run_.debug.read(log_.lines[line]);
    }
    end_run();
    return recognised_;
  }

 private:
  void read_other(std::size_t line) {
    const std::string_view text = log_.lines[line];
    const std::vector<std::string_view> words = words_of(text, " \t#|*");
    if (words.empty() || text.find("NCCL INFO") != std::string_view::npos ||
        text.find("Collective test concluded") != std::string_view::npos)
      return;
    if (words[0] == "size" && find_column(words, {"busbw"})) return begin_table(words, line);
    if (text.find("Out of bounds values") != std::string_view::npos) {
      if (words.back() == "FAILED") run_.failure_line = line;
      return end_run();
    }
    const auto program = std::ranges::find_if(words, [](std::string_view word) {
      return benchmark_program(word).find("_perf") != std::string_view::npos;
    });
    const bool is_rank = words[0] == "Rank" && words.size() > 3 && to_number(words[1]);
    const bool is_another_tool = words[0] == "OSU" || words[0] == "Benchmarking";
    if (run_.table && (words[0] == "nThread" || words[0] == "nccl-tests" || is_rank ||
                       program != words.end() || is_another_tool))
      end_run();
    if (is_rank) return read_rank(words, line);
    if (words[0] == "nThread" && words.size() > 3) {
      const double gpus = to_number(words[1]).value_or(1) * to_number(words[3]).value_or(1);
      run_.gpus_in_process = gpus >= 1 && gpus <= max_ranks ? static_cast<Rank>(gpus) : 1;
      run_.ranks = {};
      return;
    }
    if (program != words.end()) {
      if (words[0] == "Collective") run_.programs.clear();
      const std::string_view name = benchmark_program(*program);
      if (run_.programs.size() < 2)
        add_once(run_.programs, std::string(name.substr(0, name.rfind("_perf"))));
    }
    if (!run_.table) run_.ranks.read_gap(text);
    jobs_.read(line);
  }

  /// `Rank 0 Group 0 Pid 41200 on gpu01 device 0 [0x17] NVIDIA A100`
  void read_rank(const std::vector<std::string_view>& words, std::size_t line) {
    const auto after = [&](std::string_view label) {
      const auto found = std::ranges::find(words, label);
      return words.end() - found > 1 ? found[1] : std::string_view();
    };
    const auto number = [&](std::string_view label) {
      const double value = to_number(after(label)).value_or(-1);
      return value >= 0 && value < max_ranks ? std::optional(static_cast<Rank>(value))
                                             : std::nullopt;
    };
    const std::string_view host = after("on");
    if (host.empty()) return;
    const auto bus =
        std::ranges::find_if(words, [](std::string_view word) { return word.starts_with('['); });
    run_.ranks.add(number("Rank").value_or(0), {host, number("device"), number("Group").value_or(0),
                                                bus == words.end() ? "" : *bus});
    constexpr std::size_t most_hosts = 4096;
    if (run_.hosts.size() < most_hosts && (run_.hosts.empty() || run_.hosts.back() != host))
      run_.hosts.push_back(host);
    const std::string_view text = log_.lines[line];
    if (const std::size_t name = text.find("] "); name != std::string_view::npos &&
                                                  run_.gpu.empty() &&
                                                  text.find("NCCL") == std::string_view::npos)
      run_.gpu = printable(trim(text.substr(name + 2, 60)));
  }

  void begin_table(const std::vector<std::string_view>& header, std::size_t line) {
    recognised_ = true;
    constexpr std::size_t heading_lines = 4;
    if (run_.table && run_.table->is_empty() && line - run_.header_line <= heading_lines) {
      run_.has_copies = true;
      return;
    }
    if (run_.table) end_run();
    if (!find_column(header, {"time"})) {
      log_.leave_out(line, "the table gives the host's time (-C 1), not the collective's");
      run_ = {};
      return;
    }
    run_.table.emplace(log_, header);
    run_.header_line = line;
    run_.job = jobs_.take(line, [&](std::string_view program) {
      return program.find("_perf") != std::string_view::npos &&
             (run_.programs.size() != 1 || program.starts_with(run_.programs[0] + "_perf"));
    });
  }

  /// Older versions do not print which program ran, but their columns often give it away.
  std::string program_of(const NcclRow& row, const BusRatio& ratio) {
    if (run_.programs.size() == 1) return run_.programs[0];
    const bool in_blocks = row.whole_bytes > row.bytes;
    const Rank ranks = run_.ranks.ranks().value_or(0) / run_.ranks.groups();
    const bool is_plain_sum = row.op && !in_blocks && !row.has_root;
    if (is_plain_sum &&
        (row.skips_check_in_place || (ranks > 2 && ratio.most < 1.1 && ratio.least > 0.9)))
      return "sendrecv";
    if (const std::optional<Collective> given = log_.options.collective) {
      if (is_sized_per_block(*given) == in_blocks || ranks == 1) return name_of(*given);
      log_.warn(row.line, fmt::format("the sizes and counts cannot be those of --collective {}",
                                      name_of(*given)));
    }
    if (!row.op && in_blocks && !row.has_root && row.skips_check_in_place) return "alltoall";
    if (!row.op && in_blocks && !row.has_root) {
      const std::string path = log_.place(0).file;
      const std::string file = name_key(path.substr(path.rfind('/') + 1));
      for (const char* name : {"allgather", "alltoall"}) {
        if (file.find(name) != std::string::npos) return name;
      }
    }
    if (!row.op && (in_blocks || !row.has_root)) {
      throw InputError(
          log_.place(row.line),
          "this nccl-tests log does not say which collective ran; name it with --collective");
    }
    if (!row.op) return "bcast";
    return in_blocks ? "reduce_scatter" : row.has_root ? "reduce" : "allreduce";
  }

  /// The columns outrank the lists and commands, which people shorten and edit.
  std::optional<Rank> ranks_of(Collective collective, const NcclRow& row, const BusRatio& ratio) {
    if (is_sized_per_block(collective) && row.bytes > 0 && row.whole_bytes > row.bytes &&
        row.whole_bytes % row.bytes == 0 && row.whole_bytes / row.bytes <= max_ranks)
      return static_cast<Rank>(row.whole_bytes / row.bytes);
    const bool is_allreduce = collective == Collective::allreduce;
    const std::optional<Rank> listed = run_.ranks.ranks();
    const std::optional<Rank> launched = times_gpus(run_.job.layout.ranks, run_.gpus_in_process);
    const std::optional<Rank> in_group = listed ? run_.ranks.layout(*listed).ranks : std::nullopt;
    bool was_too_few = false;
    for (const std::optional<Rank> ranks : {run_.debug.layout.ranks, in_group, launched}) {
      if (ranks && (!is_allreduce || *ranks >= ratio.fewest_ranks())) return ranks;
      was_too_few = was_too_few || ranks;
    }
    if (is_allreduce && std::ceil(ratio.fewest_ranks()) == std::floor(ratio.most_ranks()))
      return static_cast<Rank>(std::min<double>(max_ranks, std::floor(ratio.most_ranks())));
    if (was_too_few) {
      log_.warn(run_.header_line,
                fmt::format("busbw shows at least {} ranks, which is more than the log lists",
                            std::ceil(ratio.fewest_ranks())));
    }
    return std::nullopt;
  }

  Measurement pattern_for(Collective collective, const NcclRow& row, const BusRatio& ratio) {
    Measurement pattern{.kind = collective,
                        .statistic = Statistic::mean,
                        .ranks = ranks_of(collective, row, ratio),
                        .library = run_.debug.library.empty() ? "NCCL" : run_.debug.library,
                        .gpu_buffers = true,
                        .gpu = run_.gpu,
                        .groups = run_.ranks.groups()};
    if (pattern.ranks) {
      const Rank in_all = times_gpus(pattern.ranks, pattern.groups).value_or(max_ranks);
      const std::optional<Rank> launched = times_gpus(run_.job.layout.ranks, run_.gpus_in_process);
      // Built without MPI, each process takes itself for the whole job.
      pattern.is_one_of_copies =
          in_all == run_.gpus_in_process && (run_.has_copies || launched > in_all);
      if (launched && launched != in_all && !pattern.is_one_of_copies) {
        log_.warn(
            run_.header_line,
            fmt::format(
                "the launch line starts {} ranks, but the table shows {}; the table is believed",
                *launched, in_all));
      }
      const JobLayout layout = run_.ranks.layout(in_all);
      pattern.ranks_per_node = layout.ranks_per_node;
      pattern.placement = layout.placement;
    }
    if (!pattern.ranks_per_node) pattern.ranks_per_node = run_.debug.layout.ranks_per_node;
    if (!pattern.ranks_per_node && pattern.groups == 1)
      pattern.ranks_per_node = times_gpus(run_.job.layout.ranks_per_node, run_.gpus_in_process);
    Settings settings = run_.debug.settings;
    settings.merge(run_.job.settings);
    describe_nccl_settings(pattern, std::move(settings));
    pattern.hosts = pattern.is_one_of_copies ? ""
                    : run_.ranks.empty()     ? run_.job.hosts
                                             : run_.ranks.hosts();
    return pattern;
  }

  void add_rows(const std::deque<NcclRow>& rows, bool counts_errors) {
    const NcclRow& largest = *std::ranges::max_element(rows, {}, &NcclRow::bytes);
    const BusRatio ratio = bus_ratio_of(rows);
    const std::string program = program_of(largest, ratio);
    const Collective collective = find_named<Collective>(program).value_or(Collective::pingpong);
    const bool has_model = collective != Collective::pingpong;
    if (!has_model && !log_.options.keeps_all)
      return log_.leave_out(run_.header_line, "there is no model for nccl-tests' " + program);
    if (run_.programs.size() != 1 && collective != log_.options.collective)
      log_.assume(
          fmt::format("the unnamed table is {}, by its columns or the file's name", program));
    Measurement pattern = pattern_for(collective, largest, ratio);
    if (!has_model) pattern.kind = Probe::other_benchmark;
    bool has_wrong_rows = false;
    for (const NcclRow& found : rows) {
      Measurement row = pattern;
      row.bytes = found.bytes;
      row.time_us = found.time_us;
      row.datatype = found.datatype;
      row.op = found.op.value_or(Op::sum);
      row.wrong_results = found.has_errors && (counts_errors || run_.failure_line);
      has_wrong_rows = has_wrong_rows || row.wrong_results;
      run_.debug.describe(row, found.whole_bytes);
      if (!has_model) row.algorithm = printable(program);
      log_.add(std::move(row), found.line);
    }
    if (run_.failure_line && !has_wrong_rows)
      log_.warn(*run_.failure_line, "the benchmark found wrong results");
  }

  void end_run() {
    if (run_.table) {
      const std::deque<NcclRow> rows = run_.table->take_rows();
      if (!rows.empty()) add_rows(rows, run_.table->counts_errors());
    }
    run_ = {};
  }

  Log& log_;
  JobReader jobs_;
  NcclRun run_;
  bool recognised_ = false;
};

}  // namespace

bool read_nccl(Log& log) { return log.mentions({"busbw"}) && NcclReader(log).read(); }

}  // namespace collcast
