#include "cli/options/options.hpp"

#include "data/presets.hpp"
#include "models/files/text_file.hpp"
#include "models/files/unpacked_file.hpp"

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
  return {"files", inputs,
          "Measurements: ours, a tidy CSV or another tool's log; a folder of them; or - for "
          "standard input",
          use};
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

Flag groups_flag() {
  return {"groups", integer,
          "Like communicators that make the call at once on the same nodes, each with --ppn ranks "
          "on a node (default 1)"};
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
  if (const auto groups = options.find("groups"))
    request.groups = static_cast<Rank>(groups->integer(1, max_groups_at_once));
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

void for_each_log(const Field& options, const Context& context, std::vector<std::string>& warnings,
                  const std::function<void(const Context::Input&)>& read) {
  for (const Field& file : options.items_of("files")) {
    const bool is_path = context.may_read_files() && file.json().is_string();
    const std::vector<std::string> paths =
        is_path ? files_in_folder(file.text()) : std::vector<std::string>();
    if (paths.empty()) read(context.input(file));
    std::size_t passed_over = 0;
    for (const std::string& path : paths) {
      try {
        read({path, read_text_file(path)});
      } catch (const InputError& error) {
        // A fault in a line is one of a log. Job scripts and empty files lie beside the logs.
        if (!std::string_view(error.what()).starts_with(path + ": ") ||
            ++passed_over == paths.size())
          throw;
        constexpr std::size_t most_named = 10;
        const std::string_view cause = error.what();
        if (passed_over <= most_named)
          warnings.push_back("passed over " +
                             std::string(cause.substr(0, cause.find(". ", path.size()))));
      }
    }
  }
}

MeasurementSet read_measurements(const Field& options, const Context& context, bool keeps_all) {
  ImportOptions known = read_import_options(options);
  known.keeps_all = keeps_all;
  MeasurementSet set;
  for_each_log(options, context, set.warnings, [&](const Context::Input& input) {
    merge_into(set, import_text(input.text, input.name, known));
  });
  std::erase_if(set.measurements, unwanted_rows(options));
  return set;
}

}  // namespace collcast::cli
