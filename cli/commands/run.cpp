#include <iostream>

#include "cli/launching/application.hpp"
#include "cli/options/options.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

Json outcomes_to_json(const std::vector<CallOutcomes>& all, const Plan& plan) {
  return json_list(all, [&](const CallOutcomes& each) {
    return Json{
        {"collective", each.calls.call.name()},
        {"ranks", each.calls.ranks},
        {"ranks_per_node", each.calls.ranks_per_node},
        {"from_bytes", each.bytes.first},
        {"to_bytes", each.bytes.last},
        {"calls", each.count},
        {"algorithm", each.passed_on ? default_algorithm
                                     : plan.rules.at(each.rule).choices.at(each.choice).name()},
        {"passed_on", each.passed_on ? Json(describe(*each.passed_on)) : Json()}};
  });
}

Reply run_under_plan(const Field& options, Context& context) {
  using Report = Application::Report;
  const std::string path = options["plan"].text();
  const Plan plan = parse_plan(read_text_file(path, max_plan_bytes), path);
  const Application application(options, false);
  const Report report = context.prints_json() || options.find("output") ? Report::returned
                        : is_set(options, "report")                     ? Report::printed
                                                                        : Report::none;
  std::ostream& output = context.prints_json() ? std::cerr : std::cout;
  const auto [ending, outcomes] = application.run_under(
      path, report, std::nullopt, [&](std::string_view text) { output << text << std::flush; });
  if (ending.is_timed_out) throw Error(application.explain(ending));
  Reply reply{.json = {{"status", ending.status},
                       {"calls", outcomes ? outcomes_to_json(*outcomes, plan) : Json()}},
              .text = [text = outcomes ? describe_outcomes(*outcomes, plan) : ""] { return text; },
              .status = ending.status,
              .was_measured = true};
  if (report == Report::returned && !outcomes)
    reply.warnings.push_back(application.explain(ending));
  return reply;
}

}  // namespace

Command run_command() {
  return {"run",
          "Run an MPI program under a plan, which serves its collectives by faster algorithms",
          {"collcast run plan.json --launcher \"mpirun -np 6\" -- pw.x -in silicon.in"},
          Flags{{"plan", Flag::Type::input, "A plan from `tune` or `select --format plan`",
                 Flag::Use::required_argument}} +
              program_launch_flags() +
              Flags{{"report", Flag::Type::toggle,
                     "At the end, say which algorithm served which calls, and why the others went "
                     "to the library"},
                    program_argument(Flag::Use::required_argument)},
          run_under_plan};
}

}  // namespace collcast::cli
