#include "probes/logs/import.hpp"

#include "collectives/algorithms/catalogue.hpp"
#include "models/files/measurement_file.hpp"
#include "models/files/text_file.hpp"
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

void complete(Measurement& row, const ImportOptions& options) {
  supply(row.library, options.library);
  const std::optional<Collective> collective = row.collective();
  if (!collective) {
    if (!row.is(Probe::local_copy) && !row.is(Probe::local_reduce))
      supply(row.level, options.level);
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
  const Algorithm* const entry = find_algorithm(
      *collective, row.algorithm, row.library.empty() ? Library{} : recognise_library(row.library));
  if (entry != nullptr && row.algorithm.find(':') == std::string::npos) row.algorithm = entry->name;
  // A name typed as a flag must be right; one in a file may be a vendor's own.
  if (entry == nullptr && row.algorithm == options.algorithm)
    require_algorithm(*collective, row.algorithm);
}

MeasurementSet read_foreign(std::string_view text, const std::string& source,
                            const ImportOptions& options) {
  Log log(text, source, options);
  bool recognised = false;
  // One job's output may hold the tables of several tools.
  for (const auto read : {read_osu, read_imb, read_nccl, read_netgauge})
    recognised = read(log) || recognised;
  if (!recognised && !read_tidy_csv(log) && !read_simgrid(log) && !read_netpipe(log)) {
    throw InputError({source},
                     "no measurements were recognised. collcast reads its own JSON; OSU, IMB, "
                     "NetPIPE, Netgauge, nccl-tests and "
                     "SimGrid logs; and CSV with the columns bytes and time_us");
  }
  return log.take_result();
}

}  // namespace

MeasurementSet import_text(std::string_view text, const std::string& source,
                           const ImportOptions& options) {
  const bool is_json =
      trim(text).starts_with('{') && (text.find("\"format\"") != std::string_view::npos ||
                                      text.find('#') == std::string_view::npos);
  MeasurementSet set =
      is_json ? parse_measurements(text, source) : read_foreign(text, source, options);
  if (set.measurements.empty()) {
    throw InputError({source}, "the file holds no usable timing; was it cut short?" +
                                   (set.warnings.empty() ? "" : " " + join(set.warnings, "; ")));
  }
  for (Measurement& row : set.measurements) complete(row, options);
  return set;
}

void merge_into(MeasurementSet& set, MeasurementSet more) {
  if (set.measurements.size() + more.measurements.size() > max_measurements) {
    throw Error("there are more timings than the limit of " + std::to_string(max_measurements));
  }
  std::ranges::move(more.measurements, std::back_inserter(set.measurements));
  set.provenance.merge(more.provenance);
  supply(set.sockets_per_node, more.sockets_per_node);
  supply(set.cores_per_socket, more.cores_per_socket);
  for (const std::string& warning : more.warnings) add_once(set.warnings, warning);
  for (const std::string& assumption : more.assumed) add_once(set.assumed, assumption);
}

MeasurementSet import_files(const std::vector<std::string>& paths, const ImportOptions& options) {
  MeasurementSet set;
  for (const std::string& path : paths)
    merge_into(set, import_text(read_text_file(path), path, options));
  return set;
}

}  // namespace collcast
