#include "cli/report.hpp"

#include "cli/options.hpp"

namespace collcast::cli {
namespace {

Reply run_report(const Field& options, Context& context) {
  const std::shared_ptr<const Machine> machine = read_machine_option(options, context);
  const MeasurementSet measurements = read_measurements(options, context);
  Request request = read_request(options);
  request.ranks = 16;
  request.bytes = 64 * kibibyte;
  // Unless told otherwise, show the largest job of the first collective that was measured.
  bool has_job = false;
  for (const Measurement& row : measurements.measurements) {
    if (!row.collective() || !row.ranks || options.find("ranks")) continue;
    if (!has_job && !options.find("collective"))
      request.collective = row.collective().value_or(request.collective);
    if (!row.is(request.collective) || (has_job && *row.ranks <= request.ranks)) continue;
    request.ranks = *row.ranks;
    request.ppn = row.ranks_per_node.value_or(request.ppn);
    has_job = true;
  }
  if (request.collective == Collective::pingpong)
    options["collective"].fail("a report is of a collective; it shows the ping-pong too");
  const Rank most_ranks = context.is_api() ? 1 << 14 : 1 << 20;
  if (const auto ranks = options.find("ranks"))
    request.ranks = static_cast<Rank>(ranks->integer(2, most_ranks));
  options.read_bytes("bytes", request.bytes);

  Reply reply{.json = report_data(*machine, measurements, request), .document_is_result = true};
  reply.take_notes(measurements);
  reply.take_notes(predict(*machine, request));
  if (!context.is_api()) reply.document = report_page(Reply(reply).take_json());
  return reply;
}

}  // namespace

Command report_command() {
  return {"report",
          "Write one self-contained HTML page of charts",
          {"collcast report machine.json timings.json -o report.html",
           "collcast report hdr --in-network sharp-v2 --ranks 256 --algorithm ring --bytes 1MiB -o "
           "report.html"},
          Flags{machine_argument(),
                files_argument(Flag::Use::optional_argument),
                {"bytes", Flag::Type::size, "Size of the timeline's call (default 64KiB)"},
                model_flag()} +
              import_flags() + topology_flags(),
          run_report,
          true};
}

}  // namespace collcast::cli
