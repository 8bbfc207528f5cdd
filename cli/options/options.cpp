#include "cli/options/options.hpp"

#include "data/presets.hpp"

namespace collcast::cli {
namespace {

using enum Flag::Type;

template <typename Enum>
Flag choice_flag(const std::string& name, const std::string& help) {
  return {name, text, help + ": " + join(all_names<Enum>(), ", "), Flag::Use::optional,
          all_names<Enum>()};
}

}  // namespace

Flag machine_argument(Flag::Use use) {
  return {"machine", Flag::Type::machine, "A machine file, or a preset (see `collcast presets`)",
          use, machine_presets()};
}

Flag files_argument(Flag::Use use) {
  return {"files", inputs, "Measurements: ours, a tidy CSV, or another tool's log", use};
}

Flag collective_flag(Flag::Use use) {
  Flag flag = choice_flag<Collective>("collective", "One of");
  flag.use = use;
  return flag;
}

Flag model_flag() {
  return choice_flag<Model>("model", "The best that the machine has, unless one of");
}

Flag assume_flag() {
  return {
      "assume",
      text,
      "Your word that the programs are so, which admits more algorithms. A list of: commutative "
      "(every reduction's operation commutes), same-datatypes (all ranks pass a collective the "
      "same datatype and count), no-fp8 (for NCCL)",
      {},
      all_names<Premise>()};
}

Flags job_flags() {
  return {{"ppn", integer, "Ranks per node (default 1)"},
          choice_flag<Placement>("placement", "How ranks are dealt to nodes"),
          {"library",
           text,
           "NAME[:VERSION] of openmpi, mpich, intel, ucc or nccl (default: the one measured, else "
           "openmpi:4.1)",
           {},
           all_names<Family>()},
          choice_flag<Datatype>("datatype", "Element type"),
          choice_flag<Op>("op", "Reduction operation")};
}

Flags call_flags() {
  return job_flags() +
         Flags{{"algorithm", text,
                "Our name, or the library's name or number (see `collcast algorithms`)"},
               choice_flag<Protocol>("protocol", "NCCL's own choice, unless one of"),
               {"root", integer, "Root rank (default 0)"},
               {"segment_bytes", size, "Segment size of pipelined algorithms (default 0: none)"},
               {"fanout", integer, "Chains, radix or leaders (default 4)"},
               {"level",
                text,
                "intra_socket, inter_socket, inter_node or a finer one",
                {},
                {standard_levels.begin(), standard_levels.end()}},
               choice_flag<Statistic>("statistic",
                                      "The slowest rank's time, or the mean over ranks")};
}

Request read_request(const Field& options) {
  Request request;
  options.read_named("collective", request.collective);
  options.read_count("ppn", request.ppn);
  options.read_text("algorithm", request.algorithm);
  options.read_named("model", request.model);
  options.read_named("protocol", request.protocol);
  if (const auto library = options.find("library"))
    request.library = library->parsed(parse_library);
  options.read_named("datatype", request.datatype);
  options.read_named("op", request.op);
  options.read_count("root", request.root, 0);
  options.read_bytes("segment_bytes", request.segment_bytes);
  if (const auto fanout = options.find("fanout"))
    request.fanout = static_cast<int>(fanout->integer(0, max_fanout));
  options.read_named("placement", request.placement);
  options.read_count("ranks_per_socket", request.ranks_per_socket);
  options.read_text("level", request.level);
  options.read_named("statistic", request.statistic);
  return request;
}

Flags import_flags() {
  return Flags{collective_flag(),
               {"ranks", integer, "Ranks that ran, where a log does not say"},
               {"keep",
                text,
                "Read only the timings of collectives, or only those of messages and local work",
                {},
                {"collectives", "messages"}}} +
         call_flags();
}

ImportOptions read_import_options(const Field& options) {
  ImportOptions known;
  options.read_named("collective", known.collective);
  options.read_text("algorithm", known.algorithm);
  options.read_count("ranks", known.ranks);
  options.read_count("ppn", known.ranks_per_node);
  options.read_named("placement", known.placement);
  options.read_text("level", known.level);
  options.read_named("datatype", known.datatype);
  options.read_named("op", known.op);
  options.read_named("statistic", known.statistic);
  options.read_bytes("segment_bytes", known.segment_bytes);
  options.read_count("fanout", known.fanout, 0);
  options.read_count("root", known.root, 0);
  if (const auto library = options.find("library"))
    known.library = library->parsed(parse_library).text();
  return known;
}

std::function<bool(const Measurement&)> unwanted_rows(const Field& options) {
  const std::optional<Field> keep = options.find("keep");
  if (!keep) return [](const Measurement&) { return false; };
  const std::string kind = name_key(keep->text());
  if (kind != "collectives" && kind != "messages") keep->fail("expected collectives or messages");
  return [drops_calls = kind == "messages"](const Measurement& row) {
    return (row.collective() && !row.is(Collective::pingpong)) == drops_calls;
  };
}

MeasurementSet read_measurements(const Field& options, const Context& context) {
  const ImportOptions known = read_import_options(options);
  MeasurementSet set;
  for (const Field& file : options.items_of("files")) {
    const Context::Input input = context.input(file);
    merge_into(set, import_text(input.text, input.name, known));
  }
  std::erase_if(set.measurements, unwanted_rows(options));
  return set;
}

}  // namespace collcast::cli
