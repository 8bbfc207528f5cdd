#include <fmt/core.h>

#include "cli/options.hpp"
#include "cli/text_table.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/forecast/goal.hpp"
#include "collectives/schedule/checker.hpp"
#include "collectives/schedule/programs.hpp"

namespace collcast::cli {
namespace {

Json algorithm_to_json(const Algorithm& algorithm) {
  Json libraries = Json::object();
  for (const LibraryName& own : algorithm.libraries) {
    const std::string since = Library{own.family, own.since}.text();
    libraries[name_of(own.family)] = {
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

std::vector<std::string> algorithm_row(const Algorithm& algorithm) {
  std::vector<std::string> cells = {name_of(algorithm.collective), algorithm.name};
  for (const Family family :
       {Family::openmpi, Family::mpich, Family::intel, Family::ucc, Family::nccl}) {
    const LibraryName* const own = algorithm.name_in({family, std::numeric_limits<int>::max()});
    cells.push_back(own == nullptr ? "" : own->number ? std::to_string(*own->number) : own->name);
  }
  std::vector<std::string> takes;
  if (algorithm.is(Algorithm::segments)) takes.emplace_back("segments");
  if (algorithm.is(Algorithm::fans_out)) takes.emplace_back("fan-out");
  if (algorithm.is(Algorithm::composed)) takes.emplace_back(":phases");
  cells.push_back(join(takes, ", "));
  return cells;
}

Reply run_algorithms(const Field& options, Context& /*context*/) {
  std::optional<Collective> wanted;
  options.read_named("collective", wanted);
  const std::optional<Library> library = read_request(options).library;
  Reply reply{.json = {{"algorithms", Json::array()}}};
  TextTable table(
      {"<collective", "<algorithm", "<Open MPI", "<MPICH", "<Intel", "<UCC", "<NCCL", "<takes"});
  for (const Algorithm& algorithm : catalogue()) {
    if (wanted ? algorithm.collective != *wanted : algorithm.collective == Collective::pingpong)
      continue;
    if (library && algorithm.name != default_algorithm && algorithm.name_in(*library) == nullptr)
      continue;
    reply.json["algorithms"].push_back(algorithm_to_json(algorithm));
    table.add(algorithm_row(algorithm));
  }
  reply.text = [table] { return table.text(); };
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

Reply run_schedule(const Field& options, Context& /*context*/) {
  Request request = read_request(options);
  request.ranks = options["ranks"].count();
  request.bytes = request.collective == Collective::barrier ? 0 : options["bytes"].bytes();
  std::string format = "traffic";
  options.read_text("format", format);
  if (format != "traffic" && format != "goal")
    options["format"].fail(unknown_name("format", format, {"traffic", "goal"}).what());
  const Schedule schedule = build_schedule(
      problem_for({}, request), request.algorithm.empty() ? default_algorithm : request.algorithm);
  Reply reply{.json = {{"collective", name_of(request.collective)},
                       {"effective_algorithm", schedule.algorithm}}};
  std::string summary = fmt::format("{} {} on {} ranks", name_of(request.collective),
                                    schedule.algorithm, request.ranks);
  if (is_set(options, "check")) {
    require_checkable(request.ranks);
    const std::optional<std::string> fault = find_fault(schedule.problem, all_programs(schedule));
    reply.json["fault"] = or_null(fault);
    reply.status = fault ? 1 : 0;
    summary += ": " + fault.value_or("proved correct");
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
          "List the algorithms, with their names in each library",
          {"collcast algorithms --collective allreduce"},
          {collective_flag(),
           {"library", Flag::Type::text, "Only those of NAME[:VERSION]", {}, all_names<Family>()}},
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
          {"format", text, "traffic, or goal for LogGOPSim", {}, {"traffic", "goal"}},
          {"check", toggle, "Prove that every rank ends with the right result; exit with 1 if not"},
          {"ranks_per_socket", integer, "For socket-aware algorithms"}} +
          call_flags(),
      run_schedule};
}

}  // namespace collcast::cli
