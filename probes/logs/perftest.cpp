// ib_write_bw, ib_send_lat and their kin, which time an RDMA link with no MPI above it.
#include "models/files/text_file.hpp"
#include "probes/logs/job.hpp"
#include "probes/logs/rows.hpp"

namespace collcast {
namespace {

class PerftestReader {
 public:
  explicit PerftestReader(Log& log) : log_(log) {}

  bool read() {
    for (std::size_t line = 0; line < log_.lines.size(); ++line) {
      const std::string key = name_key(log_.lines[line]);
      if (key.ends_with("bwtest") || key.ends_with("latencytest")) {
        title_ = key;
        end_table();
      } else if (key.starts_with("bytesiterations")) {
        begin_table(key);
      } else if (log_.lines[line].starts_with("---")) {
        end_table();
      } else if (const auto row = rows_ ? rows_->read(line) : std::nullopt) {
        add(*row);
      }
    }
    end_table();
    return recognised_;
  }

 private:
  void begin_table(const std::string& heading) {
    end_table();
    recognised_ = true;
    const auto has = [&](const char* part) { return heading.find(part) != std::string::npos; };
    // Its MB are of 2^20 bytes.
    bytes_per_us_in_unit_ = !has("bwaverage") ? 0 : has("gbsec") ? 125 : mebibyte / 1e6;
    rows_.emplace(log_, RowScanner::Shape{.columns = 5, .allows_more = true});
  }

  void add(const RowScanner::Row& found) {
    Measurement row{
        .bytes = log_.size(found.cells[0], found.line), .level = inter_node, .transport = "verbs"};
    if (bytes_per_us_in_unit_ == 0) {
      // A read is timed there and back, and the others one way.
      row.time_us =
          log_.number(found.cells[4], found.line) / (title_.starts_with("rdmaread") ? 2 : 1);
    } else {
      const bool is_two_way = title_.find("bidirectional") != std::string::npos;
      const double rate = log_.number(found.cells[3], found.line) * bytes_per_us_in_unit_;
      row.kind = is_two_way ? Probe::two_way_gap : Probe::gap;
      row.time_us = rate == 0 ? 0 : static_cast<double>(row.bytes) * (is_two_way ? 2 : 1) / rate;
    }
    log_.add(std::move(row), found.line);
  }

  void end_table() {
    if (rows_) rows_->finish();
    rows_.reset();
  }

  Log& log_;
  std::string title_;
  std::optional<RowScanner> rows_;
  double bytes_per_us_in_unit_ = 0;  ///< 0 in a table of latencies.
  bool recognised_ = false;
};

}  // namespace

bool read_perftest(Log& log) {
  return log.mentions({"bw average", "t_typical"}) && PerftestReader(log).read();
}

}  // namespace collcast
