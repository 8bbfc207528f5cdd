#include "advice/diagnosis/causes.hpp"

#include "advice/diagnosis/forecasts.hpp"
#include "advice/diagnosis/inquiry.hpp"
#include "advice/diagnosis/remedy_settings.hpp"
#include "advice/diagnosis/stated.hpp"
#include "fit/timings/observation.hpp"

namespace collcast::diagnosis {
namespace {

Company company_of(const Inquiry& at) {
  Company company;
  for (const Series& other : at.scene.all) {
    const Measurement& row = other.row();
    if (row.kind == at.row.kind || !is_communication(row) || other.is_in_sweep ||
        (row.collective() && at.row.collective() && row.ranks != at.row.ranks))
      continue;
    const auto first =
        std::ranges::lower_bound(other.samples, at.fault.first_bytes, {}, &Sample::bytes);
    const auto end =
        std::ranges::upper_bound(other.samples, at.fault.last_bytes, {}, &Sample::bytes);
    if (first == end) continue;
    const auto slow =
        std::count_if(first, end, [](const Sample& each) { return each.objection.has_value(); });
    if (slow > 0 && 2 * slow < end - first) continue;
    if (row.collective()) {
      (slow > 0 ? company.slow_collectives : company.sound_collectives).insert(row.kind);
    } else if (row.is(Collective::pingpong)) {
      (slow > 0 ? company.has_slow_messages : company.has_sound_messages) = true;
    }
  }
  return company;
}

}  // namespace

bool Inquiry::name(Cause kind, std::string cause, std::string remedy,
                   const Environment& environment) {
  fault.kind = kind;
  fault.cause = std::move(cause);
  fault.remedy = std::move(remedy) + (environment.empty() ? "" : ": " + export_line(environment));
  fault.environment = environment;
  return true;
}

void Inquiry::add_evidence(const std::string& more) { fault.evidence += "; " + more; }

Environment Inquiry::acting(Environment environment) const {
  return settings_that_act(std::move(environment), row, scene.options.machine);
}

bool is_stated(Inquiry& at) {
  std::optional<Fault> stated = stated_fault(at.row);
  const bool is_new_tcp = at.worst.earlier == nullptr || at.worst.earlier->transport != "tcp";
  if (!stated && is_new_tcp && at.objection.ground == Ground::reference)
    stated = stated_tcp(at.row);
  if (!stated) return false;
  at.add_evidence(stated->evidence);
  at.name(stated->kind, stated->cause, stated->remedy);
  at.fault.environment = stated->environment;
  return true;
}

bool is_gpu_buffers(Inquiry& at) {
  const Measurement* const earlier = at.worst.earlier;
  const Machine* const machine = at.scene.options.machine;
  const bool is_of_hosts =
      earlier != nullptr ? !earlier->gpu_buffers : machine != nullptr && !machine->node.gpu;
  if (!at.row.gpu_buffers || !is_of_hosts || at.objection.ground != Ground::reference) return false;
  return at.name(
      Cause::gpu_buffers,
      earlier != nullptr
          ? "the buffers are on GPUs, and those of the other run were in the host's memory"
          : "the buffers are on GPUs, and the machine was timed with the host's memory",
      earlier != nullptr ? "time osu_latency and osu_bw with GPU buffers: if they are slow too, "
                           "the library copies through the host"
                         : "run it again with host buffers, and give that log to --against");
}

std::string Inquiry::telling_run() const {
  if (is_of_nccl(row))
    return "run it with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET,TUNING, and diagnose that log: "
           "it names the network, and each size's algorithm";
  if (row.collective()) {
    return "time a ping-pong (osu_latency) between two of these nodes: if it is slow too, the "
           "transport is at fault, and if not, the algorithm";
  }
  return "repeat the run between two other nodes, and give it to --against";
}

std::vector<Forecast> Inquiry::forecasts_at(const Sample& sample) const {
  const DiagnosisOptions& options = scene.options;
  const Machine* const machine = options.machine != nullptr ? options.machine : options.typical;
  if (machine == nullptr || !scene.is_thorough || !problem_of(row)) return {};
  return library_forecasts(*machine, sample.row());
}

std::optional<std::string> Inquiry::runs_at(const Sample& sample) const {
  const Measurement& timed = sample.row();
  const std::string asked = timed.algorithm.empty() ? default_algorithm : timed.algorithm;
  const Machine* const machine =
      scene.options.machine != nullptr ? scene.options.machine : scene.options.typical;
  // NCCL chooses by the GPUs and NICs that it finds.
  return effective_algorithm(timed, asked, is_of_nccl(timed) ? machine : nullptr);
}

bool Inquiry::knows_picks() const {
  return request_for(row).library.value_or(Library{}) == library &&
         implementation.knows_default(library, row.collective().value_or(Collective{}));
}

bool Inquiry::lacks_bandwidth() const {
  const Sample& first = stretch.series->samples.front();
  const bool is_bound_by_rate = !first.objection || first.bytes > short_message_bytes ||
                                stretch.samples.back().excess_us() > 100 * first.excess_us();
  return objection.ground == Ground::reference && stretch.after() == nullptr && is_bound_by_rate &&
         is_within_node(row) != true && fault.last_bytes > 16 * kibibyte;
}

const Sample& Stretch::worst() const {
  return *std::ranges::max_element(
      samples, {}, [](const Sample& each) { return each.time_us / each.usual_us(); });
}

const Sample* Stretch::before() const {
  return samples.data() == series->samples.data() ? nullptr : samples.data() - 1;
}

const Sample* Stretch::after() const {
  return &samples.back() == &series->samples.back() ? nullptr : &samples.back() + 1;
}

void find_cause(const Stretch& stretch, const Scene& scene, Fault& fault) {
  const Sample& worst = stretch.worst();
  const Machine* const machine = scene.options.machine;
  const Library library =
      request_for(worst.row())
          .library.value_or(machine != nullptr ? library_of(*machine) : Library{});
  Inquiry at{stretch,     scene,
             fault,       worst,
             worst.row(), worst.objection.value(),
             library,     implementation_of(library)};
  if (scene.is_thorough) at.company = company_of(at);
  // In the order of how direct their evidence is.
  for (const auto is_cause : {is_stated, is_gpu_buffers, is_slow_node}) {
    if (is_cause(at)) return;
  }
  if (at.row.is(Probe::other_benchmark)) {
    at.name(Cause::unknown, "this log cannot tell, since this benchmark has no model",
            "time osu_latency and osu_bw on the same nodes: if they are slow too, the transport is "
            "at fault, and if not, the library's algorithm");
    return;
  }
  for (const auto is_cause :
       {is_rule, is_fallback, is_missing_offload, is_slow_rank, is_few_nics, is_poor_pick,
        is_stated_threshold, is_forced, is_transport, is_beaten_default, is_odd_job,
        is_added_latency, is_shared_threshold, is_other_algorithm, is_link, is_window}) {
    if (is_cause(at)) return;
  }
  at.name(Cause::unknown, "this log cannot tell", at.telling_run());
}

}  // namespace collcast::diagnosis
