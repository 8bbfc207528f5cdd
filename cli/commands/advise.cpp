#include <fmt/format.h>

#include "advice/selection/candidates.hpp"
#include "advice/transports/transport.hpp"
#include "cli/options/options.hpp"
#include "cli/output/text_table.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/tables/rules_file.hpp"

namespace collcast::cli {
namespace {

/// What runs for a short and for a long message: the algorithm named, the machine's best, or the
/// library's default.
std::vector<Schedule> chosen_schedules(const Field& options, const Machine* machine,
                                       const ConnectionFacts& facts) {
  Request request = read_request(options);
  request.ranks = facts.nodes * facts.ranks_per_node;
  const std::optional<Field> listed =
      options.find("collectives") ? options.find("collectives") : options.find("collective");
  std::vector<Schedule> schedules;
  for (const Collective collective :
       listed ? read_collectives(*listed) : std::vector{Collective::allreduce}) {
    for (const Bytes bytes :
         options.find("bytes") ? read_sizes(options["bytes"]) : std::vector{Bytes{8}, mebibyte}) {
      request.collective = collective;
      request.bytes = bytes;
      const Problem problem = problem_for(machine == nullptr ? Machine{} : *machine, request);
      Choice choice{request.algorithm.empty() ? default_algorithm : request.algorithm,
                    request.segment_bytes, request.fanout};
      if (machine != nullptr && request.algorithm.empty())
        choice = fastest_candidate(Forecaster(*machine), problem, {}).first;
      schedules.push_back(build_schedule(choice.applied_to(problem), choice.algorithm));
    }
  }
  return schedules;
}

ConnectionFacts read_facts(const Field& options) {
  ConnectionFacts facts{.nodes = options["nodes"].count(),
                        .ranks_per_node = options["ppn"].count(),
                        .rxm_ran_out = is_set(options, "rxm_failed"),
                        .set_up_dominates = is_set(options, "short_job")};
  constexpr std::int64_t most_pairs = std::int64_t{1} << 49;
  if (const auto limit = options.find("max_qp")) facts.limit = limit->integer(1, most_pairs);
  if (const auto observed = options.find("observed_qp"))
    facts.observed = observed->integer(0, most_pairs);
  if (std::int64_t{facts.nodes} * facts.ranks_per_node > max_ranks)
    options["nodes"].fail(fmt::format("nodes × ppn is above the limit of {} ranks", max_ranks));
  return facts;
}

Reply run_advise(const Field& options, Context& context) {
  const ConnectionFacts facts = read_facts(options);
  const std::shared_ptr<const Machine> machine =
      options.find("machine") ? context.machine(options["machine"]) : nullptr;
  ProviderAdvice advice = choose_provider(facts);
  if (const auto provider = options.find("provider"))
    advice = {provider->named<Provider>(), "as asked"};
  const std::optional<Bytes> eager_limit = machine ? suggested_eager_limit(*machine) : std::nullopt;
  Reply reply;
  std::vector<std::string> algorithms;
  std::optional<std::int64_t> needed;
  if (std::int64_t{facts.nodes} * facts.ranks_per_node * facts.ranks_per_node <=
      max_counted_pairs) {
    const std::vector<Schedule> schedules = chosen_schedules(options, machine.get(), facts);
    for (const Schedule& schedule : schedules)
      add_once(algorithms, name_of(schedule.problem.collective) + " " + schedule.algorithm);
    needed = std::max(queue_pairs_of(schedules, 0), queue_pairs_of(schedules, facts.nodes - 1));
  } else {
    reply.warnings.emplace_back("the job is too large to count the queue pairs of its algorithms");
  }

  std::string script = fmt::format(
      "# Queue pairs per node: {} in the worst case, against a limit of {}{}.\n",
      facts.worst_case(), facts.limit, options.find("max_qp") ? "" : " (Google Cloud H4D's)");
  if (needed) script += fmt::format("# {} for {}.\n", *needed, join(algorithms, " and "));
  script += fmt::format("# Provider {}: {}.\n", name_of(advice.provider), advice.reason);
  if (eager_limit)
    script += fmt::format(
        "# From {} bytes, a handshake should be the quicker way. That is extrapolated, so confirm "
        "it by a run.\n",
        *eager_limit);
  Json environment = Json::object();
  for (const auto& [name, value] : provider_settings(advice.provider, facts, eager_limit)) {
    environment[name] = value;
    script += fmt::format("export {}={}\n", name, shell_word(value));
  }
  reply.json = {{"queue_pairs", facts.worst_case()},
                {"max_qp", facts.limit},
                {"fits", facts.worst_case() < facts.limit},
                {"algorithms", algorithms},
                {"queue_pairs_for_algorithms", or_null(needed)},
                {"provider", name_of(advice.provider)},
                {"reason", advice.reason},
                {"eager_limit_bytes", or_null(eager_limit)},
                {"environment", environment}};
  reply.document = script;
  reply.document_is_result = true;
  if (!options.find("max_qp"))
    reply.assumed.emplace_back(
        "max_qp: 899000, the limit of Google Cloud's H4D; give yours from `ibv_devinfo -v` with "
        "--max-qp");
  reply.assumed.emplace_back(
      "settings: those that Google Cloud recommends for H4D; check them on other platforms");
  if (machine && !eager_limit)
    reply.warnings.emplace_back(
        "no eager limit is suggested: the machine has no measured size at which a handshake "
        "becomes the quicker way");
  return reply;
}

}  // namespace

Command advise_command() {
  using enum Flag::Type;
  Flags call = call_flags();
  std::ranges::find(call, "ppn", &Flag::name)->use = Flag::Use::required;
  return {"advise",
          "Count queue pairs, choose a provider, and print its settings",
          {"collcast advise --nodes 64 --ppn 192 --max-qp 262144 -o transport.sh",
           "collcast advise --nodes 16 --ppn 96 --provider ucx machine.json"},
          Flags{machine_argument(Flag::Use::optional_argument),
                {"nodes", integer, "Nodes in the job", Flag::Use::required},
                {"max_qp", integer, "Queue pairs that a node can have (default 899000, as on H4D)"},
                {"observed_qp", integer, "Queue pairs that the busiest node had in a real run"},
                {"rxm_failed", toggle, "RxM has already run out of queue pairs"},
                {"short_job", toggle, "The job is short and opens many connections"},
                {"provider",
                 text,
                 "Print the settings of rxm, psm3 or ucx, whatever the advice",
                 {},
                 all_names<Provider>()},
                {"collectives", text, "Count the queue pairs of these (default allreduce)"},
                collective_flag(),
                {"bytes", list, "At these sizes (default 8,1MiB)"}} +
              call,
          run_advise};
}

}  // namespace collcast::cli
