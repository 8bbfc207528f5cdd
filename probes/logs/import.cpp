#include "probes/logs/import.hpp"

#include "collectives/algorithms/catalogue.hpp"
#include "models/files/measurement_file.hpp"
#include "models/files/text_file.hpp"
#include "models/notes.hpp"
#include "probes/logs/caveats.hpp"
#include "probes/logs/log.hpp"

namespace collcast {
namespace {

template <typename Value>
void supply(std::optional<Value>& fact, const std::optional<Value>& fallback) {
  if (!fact) fact = fallback;
}

void supply(std::string& fact, const std::string& fallback) {
  if (fact.empty()) fact = fallback;
}

/// Recognising a library takes longer than reading a row, and rows seldom differ in it.
class LastLibrary {
 public:
  const Library& named(const std::string& description) {
    if (description != description_)
      library_ = description.empty() ? Library{} : recognise_library(description);
    description_ = description;
    return library_;
  }

 private:
  std::string description_;
  Library library_;
};

void complete(Measurement& row, const ImportOptions& options, LastLibrary& library) {
  supply(row.library, options.library);
  const std::optional<Collective> collective = row.collective();
  if (!collective) {
    if (row.is(Probe::other_benchmark)) {
      supply(row.ranks, options.ranks);
      supply(row.ranks_per_node, options.ranks_per_node);
    } else if (!row.is_local()) {
      supply(row.level, options.level);
    }
    return;
  }
  supply(row.algorithm, options.algorithm);
  supply(row.algorithm, default_algorithm);
  supply(row.ranks, options.ranks);
  supply(row.ranks_per_node, options.ranks_per_node);
  supply(row.datatype, options.datatype);
  supply(row.segment_bytes, options.segment_bytes);
  supply(row.fanout, options.fanout);
  if (row.placement == Placement::block) row.placement = options.placement.value_or(row.placement);
  if (row.op == Op::sum) row.op = options.op.value_or(row.op);
  if (row.root == 0) row.root = options.root.value_or(0);
  if (row.ranks && row.ranks_per_node)
    row.ranks_per_node = std::min(*row.ranks, *row.ranks_per_node);
  const Algorithm* const entry =
      find_algorithm(*collective, row.algorithm, library.named(row.library));
  if (entry != nullptr && row.algorithm.find(':') == std::string::npos) row.algorithm = entry->name;
  // A name typed as a flag must be right; one in a file may be a vendor's own.
  if (entry == nullptr && row.algorithm == options.algorithm)
    require_algorithm(*collective, row.algorithm);
}

void read_tables(Log& log, const std::string& source) {
  if (read_nccl_json(log)) return;
  bool recognised = false;
  // One job's output may hold the tables of several tools.
  for (const auto read : {read_osu, read_imb, read_nccl, read_netgauge, read_perftest})
    recognised = read(log) || recognised;
  if (!recognised && !read_nccl_debug_alone(log) && !read_tidy_csv(log) && !read_simgrid(log) &&
      !read_netpipe(log)) {
    throw InputError({source},
                     "no measurements were recognised. collcast reads its own JSON; OSU, IMB, "
                     "NetPIPE, Netgauge, nccl-tests, perftest and "
                     "SimGrid logs; and CSV with the columns bytes and time_us");
  }
}

MeasurementSet read_foreign(std::string_view text, const std::string& source,
                            const ImportOptions& options, const RowVisitor& visit) {
  const bool is_styled = text.find('\x1B') != std::string_view::npos ||
                         text.find("\xC2\xA0") != std::string_view::npos;
  const std::string plain = is_styled ? without_styling(text) : "";
  if (is_styled) text = plain;
  Log log(text, source, options);
  if (log.lines.size() > max_measurements) {
    // A timing takes far more memory than its line, so a file that may have too many is counted
    // first.
    Log trial = log;
    trial.only_counts = true;
    read_tables(trial, source);
  }
  log.visit = visit;
  read_tables(log, source);
  return log.take_result();
}

/// Before the JSON is parsed, which takes many times its size.
void require_few_enough(std::string_view json, const std::string& source) {
  constexpr std::string_view key = "\"time_us\"";
  std::size_t timings = 0;
  for (auto at = json.find(key); at != std::string_view::npos; at = json.find(key, at + 1))
    ++timings;
  if (timings > max_measurements) throw InputError({source}, too_many_timings());
}

}  // namespace

MeasurementSet import_rows(std::string_view text, const std::string& source,
                           const ImportOptions& options, const RowVisitor& visit) {
  const bool is_json = opening_of(text) == '{' &&
                       (text.find("\"format\"") != std::string_view::npos ||
                        text.find('#') == std::string_view::npos) &&
                       text.find("\"out_of_place\"") == std::string_view::npos;
  if (is_json) require_few_enough(text, source);
  Caveats caveats(options);
  LastLibrary library;
  bool has_rows = false;
  const RowVisitor take = [&](Measurement row) {
    has_rows = true;
    complete(row, options, library);
    caveats.check(row);
    visit(std::move(row));
  };
  MeasurementSet set =
      is_json ? visit_measurements(text, source, take) : read_foreign(text, source, options, take);
  if (!has_rows && set.untimed_jobs.empty()) {
    throw InputError({source}, "the file holds no usable timing" +
                                   (set.warnings.empty() ? "; was it cut short?"
                                                         : ": " + join(set.warnings, "; ")));
  }
  add_new(set.warnings, caveats.warnings());
  return set;
}

MeasurementSet import_text(std::string_view text, const std::string& source,
                           const ImportOptions& options) {
  std::vector<Measurement> rows;
  MeasurementSet set =
      import_rows(text, source, options, [&](Measurement row) { rows.push_back(std::move(row)); });
  set.measurements = std::move(rows);
  return set;
}

void merge_into(MeasurementSet& set, MeasurementSet more) {
  if (set.measurements.size() + more.measurements.size() > max_measurements)
    throw Error(too_many_timings());
  if (set.measurements.empty()) set.measurements.swap(more.measurements);
  std::ranges::move(more.measurements, std::back_inserter(set.measurements));
  std::ranges::move(more.untimed_jobs, std::back_inserter(set.untimed_jobs));
  set.provenance.merge(more.provenance);
  supply(set.sockets_per_node, more.sockets_per_node);
  supply(set.cores_per_socket, more.cores_per_socket);
  add_new(set.warnings, more.warnings);
  add_new(set.assumed, more.assumed);
}

MeasurementSet import_files(const std::vector<std::string>& paths, const ImportOptions& options) {
  MeasurementSet set;
  for (const std::string& path : paths)
    merge_into(set, import_text(read_text_file(path), path, options));
  return set;
}

}  // namespace collcast
