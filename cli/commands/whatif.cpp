#include <fmt/format.h>

#include <sstream>

#include "advice/applications/training/step.hpp"
#include "cli/options/against.hpp"
#include "cli/options/options.hpp"
#include "cli/output/step_reply.hpp"
#include "cli/output/whatif_reply.hpp"
#include "collectives/tables/plan_file.hpp"
#include "data/presets.hpp"
#include "models/atomic_file.hpp"
#include "models/files/text_file.hpp"
#include "models/files/trace_file.hpp"
#include "models/gpu.hpp"
#include "probes/logs/import.hpp"
#include "probes/logs/torch_trace.hpp"
#include "probes/otf2/otf2_trace.hpp"

namespace collcast::cli {
namespace {

constexpr std::size_t most_job_sizes = 64;
constexpr double least_scale = 1e-6;

/// A machine as it is, and what is asked of it.
struct Question {
  std::shared_ptr<const Machine> machine;
  Scenario scenario;
  ReplayOptions replay;
  std::vector<Rank> nodes;
};

std::shared_ptr<const SelectionTable> read_loaded_table(const Context::Input& input,
                                                        const Request& job) {
  const RulesFile file = read_rules(input.text, input.name, job);
  if (const auto fault = std::ranges::find_if(file.findings, &Finding::is_problem);
      fault != file.findings.end())
    throw InputError({input.name, fault->line}, fault->message);
  return std::make_shared<const SelectionTable>(file.table);
}

Question read_question(const Field& options, Context& context) {
  Question question{context.machine(options["machine"])};
  Scenario& scenario = question.scenario = {.job = read_request(options),
                                            .tuned = is_set(options, "tune"),
                                            .assumed = read_premises(options),
                                            .change = read_change(*question.machine, options)};
  // Switches alone change no time, and their gain is told apart from that of the links.
  if (const Change switches{.switches = std::exchange(scenario.change.switches, std::nullopt)};
      switches.switches) {
    const auto equipped = std::make_shared<Machine>(*question.machine);
    switches.apply_to(*equipped);
    question.machine = equipped;
  }
  scenario.offload = question.machine->in_network.has_value();
  options.read_number("bandwidth_scale", scenario.bandwidth_scale, least_scale);
  options.read_number("latency_scale", scenario.latency_scale, least_scale);
  options.read_count("ppn", scenario.ranks_per_node);
  options.read_named("scaling", scenario.scaling);
  if (const auto nodes = options.find("nodes")) {
    question.nodes = read_counts(*nodes);
    if (question.nodes.size() > most_job_sizes)
      nodes->fail(fmt::format("a table has a limit of {} job sizes", most_job_sizes));
    scenario.nodes = question.nodes.back();
  } else if (scenario.scaling) {
    options["scaling"].fail("give the job sizes too, with --nodes");
  }
  if (const auto origin = options.find("profiled_on"))
    scenario.profiled_on = context.machine(*origin);
  if (const auto rules = options.find("rules")) {
    if (scenario.tuned)
      rules->fail("a plan or table and --tune each choose the algorithms; give only one");
    const Context::Input input = context.input(*rules);
    if (claims_to_be_plan(input.text)) {
      scenario.plan = std::make_shared<const Plan>(parse_plan(input.text, input.name));
    } else {
      scenario.rules = read_loaded_table(input, scenario.job);
    }
  }
  options.read_named("placement", question.replay.placement);
  question.replay.finds_tolerances = !is_set(options, "quick");
  question.replay.writes_timeline = options.find("timeline").has_value();
  question.replay.writes_goal = options.find("goal").has_value();
  return question;
}

void limit_api_work(const Field& options, const Question& question, const Profile& profile) {
  constexpr double most_api_profile_work = 1 << 20;
  double work = 0;
  for (const Rank nodes : question.nodes.empty() ? std::vector{1} : question.nodes) {
    for (const ProfileEntry& entry : profile.entries)
      work += std::max(
          {1.0 * entry.ranks,
           1.0 * nodes * question.scenario.ranks_per_node.value_or(entry.ranks_per_node), 4096.0});
  }
  if (work > most_api_profile_work)
    options["profile"].fail(fmt::format(
        "entries × ranks is above the API's limit of {} for one request", most_api_profile_work));
}

/// What the two sides of a comparison may differ in.
Flags scenario_flags() {
  using enum Flag::Type;
  return Flags{
             machine_argument(),
             {"nodes", list,
              "A target size, or a list of them for a scaling table (default: as profiled)"},
             {"scaling",
              text,
              "At other sizes the whole problem stays (strong), or each rank's part does (weak)",
              {},
              all_names<Scaling>()},
             {"rules", input, "The program runs under this plan, or its library loads this table"},
             {"tune", toggle, "Use the host algorithms that are all but sure to beat the default"},
             assume_flag(),
             {"bandwidth_scale", number,
              "Multiplies the bandwidth between nodes; 2 is twice as fast"},
             {"latency_scale", number,
              "Multiplies the latency between nodes; 0.5 is twice as fast"},
             model_flag()} +
         job_flags() + topology_flags();
}

Flags profile_flags() {
  using enum Flag::Type;
  return {{"profile", input,
           "A profile or trace that `profile` wrote, a PyTorch or OTF2 trace, another tool's "
           "report, or CSV or JSON",
           Flag::Use::required_argument},
          {"profiled_on", machine, "Where it was taken, if not on this machine"},
          {"total_s", number, "Run time of the profiled job"},
          {"ranks", integer, "Of the profiled job, for DeepSpeed's summary"},
          groups_flag(),
          {"quick", toggle,
           "For a trace: skip the many replays that find how much worse the network may get, and "
           "give upper limits for that"},
          {.name = "timeline",
           .type = output,
           .help = "For a trace: write the replayed run to this file, for Perfetto",
           .in_api = false},
          {.name = "goal",
           .type = output,
           .help = "For a trace: write it to this file as GOAL, for LogGOPSim",
           .in_api = false}};
}

bool is_otf2(const std::string& path) { return path.ends_with(".otf2"); }

/// The API's text has a letter for each of the file's bytes.
Trace read_any_trace(const Field& file, const Context& context) {
  if (file.json().is_string())
    return is_otf2(file.text()) ? read_otf2_trace(file.text()) : read_trace_file(file.text());
  const Context::Input input = context.input(file);
  std::istringstream bytes(recoded(input.text, "UTF-8", "ISO-8859-1", {input.name}));
  Trace trace = parse_trace(bytes, input.name);
  constexpr std::size_t most_api_ranks = 128;
  if (context.is_api() && trace.ranks.size() > most_api_ranks)
    file.fail(fmt::format("the trace has more ranks than the API's limit of {}", most_api_ranks));
  return trace;
}

Reply answer_for_trace(const Field& options, const Context& context, const Question& question,
                       const std::optional<Question>& other) {
  if (const auto total = options.find("total_s")) total->fail("a trace has its own run time");
  for (const char* key : {"ranks", "groups"}) {
    if (const auto given = options.find(key)) given->fail("a trace says this itself");
  }
  Scenario scenario = question.scenario;
  // A list of job sizes is refused like any scaling.
  if (question.nodes.size() > 1) scenario.scaling = Scaling::weak;
  for (const char* key : {"timeline", "goal"}) {
    if (const auto path = options.find(key)) require_writable(path->text());
  }
  std::optional<ReplaySide> rival;
  if (other) rival.emplace(ReplaySide{*other->machine, other->scenario, other->replay});
  const Replay result =
      replay(read_any_trace(options["profile"], context),
             {*question.machine, scenario, question.replay}, rival ? &*rival : nullptr);
  if (const auto path = options.find("timeline")) write_whole_file(path->text(), result.timeline);
  if (const auto path = options.find("goal")) write_whole_file(path->text(), result.goal);
  return trace_reply(result);
}

/// For each of the job sizes that are asked about.
template <typename Answer>
Reply answer_at_each_size(const Field& options, Question& question, std::optional<Question>& other,
                          const Answer& answer) {
  for (const char* key : {"timeline", "goal", "quick"}) {
    if (const auto given = options.find(key))
      given->fail("this needs a trace of an MPI program; record one with `profile --trace`");
  }
  if (other && other->nodes.size() > 1 && other->nodes != question.nodes)
    options["against"].fail("give the other side one job size, or the same list");
  if (question.nodes.size() < 2) {
    const WhatIf result = answer();
    return result.steps > 0 ? step_reply(result) : profile_reply(result);
  }
  std::vector<WhatIf> results;
  for (const Rank nodes : question.nodes) {
    question.scenario.nodes = nodes;
    if (other && other->nodes == question.nodes) other->scenario.nodes = nodes;
    results.push_back(answer());
  }
  return scaling_reply(question.nodes, results);
}

Reply answer_for_training(const Field& options, const Context& context, const TrainingTrace& trace,
                          Question question, std::optional<Question> other) {
  for (const char* key : {"total_s", "ranks", "groups"}) {
    if (const auto given = options.find(key)) given->fail("a PyTorch trace says this itself");
  }
  if (const auto given = options.find("scaling"))
    given->fail("a training job grows by more replicas; give only --nodes");
  if (question.scenario.plan)
    options["rules"].fail("a plan is for MPI; give a tuner file of NCCL's");
  if (context.is_api()) {
    std::set<TrainingCallKind> kinds;
    for (const TrainingCall& call : trace.calls) kinds.insert(call.kind);
    limit_api_work(options, question,
                   {.entries = std::vector<ProfileEntry>(
                        kinds.size(), {.ranks = trace.ranks, .ranks_per_node = 8})});
  }
  return answer_at_each_size(options, question, other, [&] {
    const StepSide side{*question.machine, question.scenario};
    const StepSide rival = other ? StepSide{*other->machine, other->scenario} : side;
    return what_if_training(trace, side, other ? &rival : nullptr, preset_switches("sharp-v3"));
  });
}

Reply answer_for_profile(const Field& options, const Context& context, Question question,
                         std::optional<Question> other) {
  const Field file = options["profile"];
  if (context.may_read_files() && file.json().is_string() && is_torch_trace_file(file.text()))
    return answer_for_training(options, context, read_torch_traces(file.text()), question, other);
  const Context::Input input = context.input(file);
  if (is_torch_trace_text(input.text))
    return answer_for_training(options, context, parse_torch_trace(input.text, input.name),
                               question, other);
  ImportOptions job{.ranks_per_node = question.scenario.ranks_per_node};
  options.read_count("ranks", job.ranks);
  if (const auto& gpu = question.machine->node.gpu; gpu && !job.ranks_per_node)
    job.ranks_per_node = gpu->design.per_node;
  Profile profile = read_profile(input.text, input.name, job);
  options.read_number("total_s", profile.total_s, least_scale);
  if (options.find("groups")) {
    std::erase_if(profile.assumed,
                  [](const std::string& each) { return each.ends_with("`groups`"); });
    for (ProfileEntry& entry : profile.entries) {
      if (entry.ranks > entry.ranks_per_node) entry.groups = question.scenario.job.groups;
    }
  }
  if (context.is_api()) limit_api_work(options, question, profile);
  if (context.is_api() && other) limit_api_work(options, *other, profile);
  return answer_at_each_size(options, question, other, [&] {
    return other ? what_if_against(*question.machine, profile, question.scenario, *other->machine,
                                   other->scenario)
                 : what_if(*question.machine, profile, question.scenario);
  });
}

Reply run_whatif(const Field& options, Context& context) {
  const Question question = read_question(options, context);
  std::optional<Question> other;
  if (const std::optional<nlohmann::json> against = read_against(options, scenario_flags()))
    other = read_question(Field(*against, "against"), context);
  const Field input = options["profile"];
  const bool is_trace =
      input.json().is_object()
          ? opens_like_trace(input["text"].text())
          : context.may_read_files() && (is_trace_file(input.text()) || is_otf2(input.text()));
  Reply reply = is_trace ? answer_for_trace(options, context, question, other)
                         : answer_for_profile(options, context, question, other);
  if (const Provenances& provenance = question.machine->provenance;
      provenance.is_assumed("in_network"))
    reply.assumed.push_back("in_network: " + provenance.at("in_network").source);
  return reply;
}

}  // namespace

Command whatif_command() {
  return {"whatif",
          "Say what tuning, offload or faster links would gain an application",
          {"collcast whatif machine.json profile.csv --tune --bandwidth-scale 2",
           "collcast whatif machine.json run.trace --fat-tree 40 --oversubscription 3",
           "collcast whatif hdr app.mpiP --in-network sharp-v2 --nodes 256 --ppn 32"},
          scenario_flags() + profile_flags() + Flags{against_flag()},
          run_whatif,
          true};
}

}  // namespace collcast::cli
