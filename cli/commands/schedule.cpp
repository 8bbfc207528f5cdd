#include <fmt/format.h>

#include "cli/options/options.hpp"
#include "cli/options/steps_option.hpp"
#include "cli/output/text_table.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/schedule/checker.hpp"
#include "collectives/schedule/programs.hpp"
#include "collectives/user_algorithms/goal_export.hpp"
#include "collectives/user_algorithms/textbook.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

Json algorithm_to_json(const Algorithm& algorithm) {
  Json libraries = Json::object();
  for (const LibraryName& own : algorithm.libraries) {
    const std::string since = Library{own.family, own.since}.text();
    libraries[Library{own.family, own.since, own.vendor}.name()] = {
        {"name", own.name},
        {"number", or_null(own.number)},
        {"since", own.since == 0 ? Json() : Json(since.substr(since.find(':') + 1))}};
  }
  return {{"name", algorithm.name},
          {"collective", name_of(algorithm.collective)},
          {"libraries", libraries},
          {"aliases", algorithm.aliases},
          {"segments", algorithm.is(Algorithm::segments)},
          {"fanout", algorithm.is(Algorithm::fans_out)},
          {"needs_commutative",
           is_reduction(algorithm.collective) && !algorithm.is(Algorithm::keeps_order)}};
}

/// The libraries that have a name for any algorithm, each in its latest version.
std::vector<Library> naming_libraries() {
  std::vector<Library> libraries;
  for (const Implementation* const each : implementations()) {
    if (each->names().empty()) continue;
    libraries.push_back(each->identity.usual);
    libraries.back().version = std::numeric_limits<int>::max();
  }
  return libraries;
}

std::vector<std::string> algorithm_row(const Algorithm& algorithm) {
  std::vector<std::string> cells = {name_of(algorithm.collective), algorithm.name};
  for (const Library& library : naming_libraries()) {
    const LibraryName* const own = algorithm.name_in(library);
    cells.push_back(own == nullptr ? "" : own->number ? std::to_string(*own->number) : own->name);
  }
  std::vector<std::string> takes;
  if (algorithm.is(Algorithm::segments)) takes.emplace_back("segments");
  if (algorithm.is(Algorithm::fans_out)) takes.emplace_back("fan-out");
  if (algorithm.is(Algorithm::composed)) takes.emplace_back(":phases");
  cells.push_back(join(takes, ", "));
  return cells;
}

/// Each listed algorithm's steps and bytes, counted from its schedule.
void add_textbook_costs(Reply& reply, const std::vector<const Algorithm*>& listed,
                        Request request) {
  TextTable table({"<collective", "<algorithm", "steps", "sent", "reduced", "<"});
  const Bytes bytes = request.bytes;
  const auto in_sizes = [&](double count) {
    return count == 0 ? "0" : fmt::format("{:.4g} n", count / static_cast<double>(bytes));
  };
  for (std::size_t index = 0; index < listed.size(); ++index) {
    const Algorithm& algorithm = *listed[index];
    Json& json = reply.json["algorithms"][index];
    json.update({{"effective_algorithm", nullptr},
                 {"steps", nullptr},
                 {"sent_bytes", nullptr},
                 {"reduced_bytes", nullptr}});
    request.collective = algorithm.collective;
    request.bytes = algorithm.collective == Collective::barrier ? 0 : bytes;
    const Problem problem = on_any_gpus(problem_for({}, request));
    if (algorithm.is(Algorithm::in_network) || algorithm.objection_to(problem)) continue;
    const Schedule schedule = build_schedule(problem, algorithm.name);
    const std::optional<TextbookCost> cost = textbook_cost(schedule);
    if (!cost) continue;
    json.update({{"effective_algorithm", schedule.algorithm},
                 {"steps", std::llround(cost->steps)},
                 {"sent_bytes", std::llround(cost->sent_bytes)},
                 {"reduced_bytes", std::llround(cost->reduced_bytes)}});
    table.add({name_of(algorithm.collective), algorithm.name, fmt::format("{:.0f}", cost->steps),
               in_sizes(cost->sent_bytes), in_sizes(cost->reduced_bytes),
               schedule.algorithm == algorithm.name ? "" : "runs " + schedule.algorithm});
  }
  reply.text = [table, heading = fmt::format("Along the longest path, on {} ranks, with n = {}\n",
                                             request.ranks, format_bytes(bytes))] {
    return heading + table.text();
  };
}

Reply run_algorithms(const Field& options, Context& context) {
  std::optional<Collective> wanted;
  options.read_named("collective", wanted);
  Request request = read_request(options);
  const std::optional<Library> library = request.library;
  std::vector<const Algorithm*> listed;
  Reply reply{.json = {{"algorithms", Json::array()}}};
  std::vector<std::string> headings = {"<collective", "<algorithm"};
  for (const Library& each : naming_libraries())
    headings.push_back("<" + std::string(implementation_of(each).identity.title));
  headings.emplace_back("<takes");
  TextTable table(headings);
  for (const Algorithm& algorithm :
       algorithms_for(on_any_gpus(under(library.value_or(Library{}))))) {
    if (wanted ? algorithm.collective != *wanted : algorithm.collective == Collective::pingpong)
      continue;
    if (library && algorithm.name != default_algorithm && algorithm.name_in(*library) == nullptr)
      continue;
    reply.json["algorithms"].push_back(algorithm_to_json(algorithm));
    table.add(algorithm_row(algorithm));
    listed.push_back(&algorithm);
  }
  reply.text = [table] { return table.text(); };
  if (options.find("ranks") || options.find("bytes") || options.find("ppn")) {
    request.ranks =
        static_cast<Rank>(options["ranks"].integer(2, context.is_api() ? 256 : max_ranks));
    request.bytes = mebibyte;
    options.read_bytes("bytes", request.bytes);
    add_textbook_costs(reply, listed, request);
  }
  return reply;
}

std::string describe_traffic(const std::vector<Traffic>& traffic, Rank ranks) {
  const auto endpoint = [=](Rank index) {
    return index < ranks ? std::to_string(index) : "switch";
  };
  TextTable table({"from", "to", "messages", "bytes"});
  for (const Traffic& pair : traffic)
    table.add({endpoint(pair.from), endpoint(pair.to), std::to_string(pair.messages),
               std::to_string(pair.bytes)});
  return table.text();
}

std::vector<std::string> schedule_formats() { return {"traffic", "csv", "goal"}; }

Reply run_schedule(const Field& options, Context& context) {
  Request request = read_request(options);
  request.ranks = options["ranks"].count();
  request.bytes = request.collective == Collective::barrier ? 0 : options["bytes"].bytes();
  std::string format = "traffic";
  options.read_text("format", format);
  if (std::ranges::count(schedule_formats(), format) == 0)
    options["format"].fail(unknown_name("format", format, schedule_formats()).what());
  const Problem problem = on_any_gpus(problem_for({}, request));
  std::optional<CheckedAlgorithm> own;
  if (const auto steps = options.find("steps")) {
    if (!request.algorithm.empty()) steps->fail("give this or --algorithm, not both");
    own = read_steps_option(*steps, context, problem);
  }
  const Schedule schedule =
      own ? build_schedule(problem, own->algorithm)
          : build_schedule(problem,
                           request.algorithm.empty() ? default_algorithm : request.algorithm);
  Reply reply{.json = {{"collective", name_of(request.collective)},
                       {"effective_algorithm", schedule.algorithm}}};
  std::string summary = fmt::format("{} {} on {} ranks", name_of(request.collective),
                                    printable(schedule.algorithm), request.ranks);
  if (const auto caveat = default_caveat(problem);
      caveat && !own && (request.algorithm.empty() || request.algorithm == default_algorithm))
    reply.assumed.push_back(*caveat);
  if (is_set(options, "check")) {
    if (!schedule.is_provable)
      throw Error(schedule.algorithm +
                  " keeps blocks in an order of the library's own here, so it cannot be checked");
    require_checkable(request.ranks);
    const Proof proof = own ? own->proof : Proof{find_fault(schedule, all_programs(schedule))};
    reply.json["fault"] = or_null(proof.fault);
    reply.status = proof.fault ? 1 : 0;
    summary += ": " + proof.fault.value_or(proof.caveat ? "no fault found" : "proved correct");
    if (proof.caveat && !proof.fault) reply.warnings.push_back(*proof.caveat);
  }
  const std::vector<Traffic> traffic = traffic_of(schedule);
  reply.json["traffic"] = json_list(traffic, [](const Traffic& pair) {
    return Json{
        {"from", pair.from}, {"to", pair.to}, {"messages", pair.messages}, {"bytes", pair.bytes}};
  });
  reply.text = [=] {
    return summary + "\n" + (format == "goal" ? "" : describe_traffic(traffic, request.ranks));
  };
  if (format == "goal") {
    reply.document = to_goal(schedule);
    reply.document_is_result = true;
  }
  return reply;
}

}  // namespace

Command algorithms_command() {
  return {"algorithms",
          "List the algorithms, with their names in each library or their steps and bytes",
          {"collcast algorithms --collective allreduce --ranks 16"},
          {collective_flag(),
           {"library", Flag::Type::text, "Only those of NAME[:VERSION]", {}, all_names<Family>()},
           {"ranks", Flag::Type::integer, "Count each one's steps and bytes on so many ranks"},
           {"ppn", Flag::Type::integer, "Ranks per node for that count (default 1)"},
           {"bytes", Flag::Type::size, "Size for that count (default 1MiB)"}},
          run_algorithms,
          true};
}

Command schedule_command() {
  using enum Flag::Type;
  return {
      "schedule",
      "Show who sends what to whom, prove it, or export it",
      {"collcast schedule --collective allreduce --algorithm ring --ranks 7 --bytes 8000 --check",
       "collcast schedule --collective reduce --algorithm binomial --ranks 64 --bytes 1K --format "
       "goal -o reduce.goal"},
      Flags{
          collective_flag(Flag::Use::required),
          {"ranks", integer, "Ranks in the job", Flag::Use::required},
          {"bytes", size, "One rank's vector or block"},
          {"format", text, "traffic, csv, or goal for LogGOPSim", {}, schedule_formats()},
          {"check", toggle, "Prove that every rank ends with the right result; exit with 1 if not"},
          steps_flag(),
          {"ranks_per_socket", integer, "For socket-aware algorithms"}} +
          call_flags(),
      run_schedule};
}

}  // namespace collcast::cli
