#include "advice/applications/run_parts.hpp"

#include <fmt/format.h>

#include <cmath>

#include "collectives/forecast/parallel.hpp"
#include "models/files/text_file.hpp"
#include "models/gpu.hpp"

namespace collcast {
namespace {

/// Of one call of each entry, by the library's default.
std::vector<Forecast> profiled_calls_on(const Profile& profile, const Setting& setting) {
  const Forecaster forecaster(setting.machine, setting.job.model);
  std::vector<Forecast> forecasts(profile.entries.size());
  parallel_for(forecasts.size(), [&](std::size_t index) {
    const Problem problem =
        problem_of_entry(setting.machine, profile, profile.entries[index], setting.job);
    std::optional<Forecast> forecast = forecaster.forecast(problem, {});
    if (!forecast) throw Error("the profile's collectives are too costly to price");
    forecasts[index] = std::move(*forecast);
  });
  return forecasts;
}

bool has_measured_waits(const ProfileEntry& entry) { return entry.wait_s || entry.span_s; }

/// Whether the calls' times are within what this machine is forecast to take for as many.
bool allows_times(const Profile& profile, const std::vector<Forecast>& forecasts) {
  double least_s = 0;
  double available_s = 0;
  double most_s = 0;
  double measured_s = 0;
  for (std::size_t index = 0; index < forecasts.size(); ++index) {
    const ProfileEntry& entry = profile.entries[index];
    if (!entry.calls || !entry.time_s) continue;
    least_s += *entry.calls * forecasts[index].low_us / 1e6;
    available_s += has_measured_waits(entry) ? entry.network_s(0) : *entry.time_s;
    if (!has_measured_waits(entry)) continue;
    most_s += *entry.calls * forecasts[index].high_us / 1e6;
    measured_s += entry.network_s(0);
  }
  return least_s <= available_s && measured_s <= most_s;
}

/// Ranks that leave a call at different times wait for each other in the next, so some waiting may
/// be an earlier call's doing. Returns the share of the spans' excess over the ranks' mean times
/// for which there is waiting enough.
double share_of_stagger(const Profile& profile) {
  double excess_s = 0;
  double waiting_s = 0;
  for (const ProfileEntry& entry : profile.entries) {
    if (!entry.span_s || !entry.wait_s) continue;
    excess_s += std::max(0.0, *entry.span_s - (entry.time_s.value_or(0) - *entry.wait_s));
    waiting_s += *entry.wait_s;
  }
  return excess_s > waiting_s ? waiting_s / excess_s : 1;
}

double total_of(const Profile& profile, double collectives_s, std::vector<std::string>& assumed) {
  double in_mpi_s = collectives_s;
  for (const UnmodelledCall& call : profile.unmodelled) in_mpi_s += call.time_s.value_or(0);
  if (!profile.total_s)
    assumed.emplace_back(
        "no run time is known, so the speed-ups are of the profile's calls alone; give --total-s");
  const double total_s = profile.total_s.value_or(in_mpi_s);
  // Reports round their times to three figures.
  if (collectives_s > 1.005 * total_s) {
    throw InputError({profile.source},
                     fmt::format("the collectives take {:.4g} s, which is {:.0f}% of the run's "
                                 "{:.4g} s; times must be means per rank, not sums",
                                 collectives_s, 100 * collectives_s / total_s, total_s));
  }
  return total_s;
}

RunParts split_by(const Profile& profile, const std::vector<Forecast>& forecasts,
                  bool is_believed) {
  RunParts parts{.is_believed = is_believed};
  const double stagger = share_of_stagger(profile);
  double collectives_s = 0;
  for (std::size_t index = 0; index < forecasts.size(); ++index) {
    const ProfileEntry& entry = profile.entries[index];
    const Forecast& call = forecasts[index];
    const double slowest_s = entry.network_s(call.time_us);
    const double time_s = entry.time_s.value_or(slowest_s);
    const double busy_s = std::max(0.0, time_s - entry.wait_s.value_or(0));
    const double network_s = call.time_us > 0 ? std::min(slowest_s, busy_s) : 0;
    CallPart& part = parts.calls.emplace_back(CallPart{.waiting_s = time_s - network_s});
    collectives_s += time_s;
    parts.fixed_s += part.waiting_s;
    if (!entry.calls && !has_measured_waits(entry))
      add_once(parts.assumed,
               "without a count of calls, all of a collective's time is taken as network time; "
               "any waiting in it makes the gains smaller");
    if (network_s <= 0) continue;
    if (!is_believed && entry.calls) {
      // A forecast is of the slowest rank, and a profile's times are means.
      part.weight = *entry.calls / 1e6 * network_s / slowest_s;
      part.scale_low = call.low_us / call.time_us;
      part.scale_high = call.high_us / call.time_us;
      continue;
    }
    const double most_s = entry.wait_s ? network_s + stagger * (slowest_s - network_s)
                                       : std::min(entry.network_s(call.high_us), time_s);
    part.weight = network_s / call.time_us;
    part.scale_low = std::min(1.0, entry.network_s(call.low_us) / network_s);
    part.scale_high = most_s / network_s;
  }
  parts.profiled_s = total_of(profile, collectives_s, parts.assumed);
  const double outside_s = std::max(0.0, parts.profiled_s - collectives_s);
  parts.fixed_s += outside_s;
  for (const UnmodelledCall& call : profile.unmodelled) {
    std::string name = name_key(call.name);
    if (name.starts_with("mpi")) name.erase(0, 3);
    const bool is_local =
        name.starts_with("init") || name.starts_with("file") || name == "finalize";
    double& sum_s = is_local ? parts.start_and_files_s : parts.unpriced_s;
    sum_s +=
        std::min(call.time_s.value_or(0), outside_s - parts.unpriced_s - parts.start_and_files_s);
    parts.may_overlap |= name.starts_with("wait") || name.starts_with("test") ||
                         name.starts_with("start") ||
                         (name.starts_with('i') && !name.starts_with("in"));
  }
  return parts;
}

}  // namespace

std::pair<double, double> RunParts::speedup_interval(const std::vector<CallChange>& changes) const {
  // The calls share one model and one machine, so their errors are taken to add up.
  const auto end = [&](bool is_high) {
    double stays_s = fixed_s;
    double before_s = 0;
    double after_s = 0;
    for (std::size_t index = 0; index < calls.size(); ++index) {
      const CallPart& part = calls[index];
      const double gain = is_high ? changes[index].gain.high() : changes[index].gain.low();
      const double taken_s = part.weight * changes[index].before_us;
      const double network_s = taken_s * ((gain > 1) == is_high ? part.scale_high : part.scale_low);
      // A time that was measured stays; only its split into network and waiting is in doubt.
      if (is_believed) stays_s += taken_s - network_s;
      before_s += network_s;
      after_s += network_s / gain;
    }
    before_s += std::max(0.0, stays_s);
    after_s += std::max(0.0, stays_s);
    return before_s > 0 && after_s > 0 ? before_s / after_s : 1;
  };
  return {end(false), end(true)};
}

Problem problem_of_entry(const Machine& machine, const Profile& profile, const ProfileEntry& entry,
                         Request job) {
  job.collective = entry.collective;
  job.bytes = entry.bytes;
  job.ranks = entry.ranks;
  job.ppn = entry.ranks_per_node;
  job.op = entry.op.value_or(job.op);
  if (entry.placement != Placement::block) job.placement = entry.placement;
  if (const auto datatype = find_named<Datatype>(entry.datatype)) job.datatype = datatype;
  if (job.datatype && entry.bytes % width_of(*job.datatype) != 0) job.datatype.reset();
  if (!job.library && machine.library.empty() && !profile.library.empty())
    job.library = recognise_library(profile.library);
  job.groups = entry.groups.value_or(1);
  if (const Gpu* const gpu = machine.node.gpu.get()) {
    job.groups = std::clamp(gpu->design.per_node / job.ppn, 1, job.groups);
    // NCCL sends and receives with the kernel of its Alltoall.
    if (job.collective == Collective::pingpong) job.collective = Collective::alltoall;
  }
  return problem_for(machine, job);
}

RunParts split_run_on(const Profile& profile, const Setting& origin) {
  RunParts parts = split_by(profile, profiled_calls_on(profile, origin), true);
  parts.origin = &origin.machine;
  return parts;
}

RunParts split_run(const Profile& profile, const std::vector<Setting>& candidates) {
  constexpr const char* remedy = "name the machine that it is from with --profiled-on";
  for (const Setting& setting : candidates) {
    if (!profile.host.empty()) {
      if (setting.machine.name == profile.host) return split_run_on(profile, setting);
    } else if (const auto forecasts = profiled_calls_on(profile, setting);
               allows_times(profile, forecasts)) {
      RunParts parts = split_by(profile, forecasts, true);
      parts.origin = &setting.machine;
      parts.assumed.push_back(fmt::format(
          "the profile was taken on {}; if not, {}",
          setting.machine.name.empty() ? "this machine" : printable(setting.machine.name), remedy));
      return parts;
    }
  }
  RunParts parts = split_by(profile, profiled_calls_on(profile, candidates.at(0)), false);
  parts.assumed.push_back(fmt::format(
      "the profile is from another machine, since {}: its computing and waiting are kept, and its "
      "calls are priced afresh; for a closer answer, {}",
      profile.host.empty() ? "its calls would not take that time here"
                           : "it was taken on " + printable(profile.host),
      remedy));
  return parts;
}

}  // namespace collcast
