#include <fmt/format.h>

#include "advice/diagnosis/checks.hpp"
#include "advice/diagnosis/forecasts.hpp"
#include "advice/diagnosis/inquiry.hpp"

namespace collcast::diagnosis {
namespace {

std::optional<Bytes> eager_limit_in(const Inquiry& at, const std::vector<Measurement>& rows) {
  const auto found = std::ranges::find_if(rows, [&](const Measurement& row) {
    return row.is(Probe::eager_limit) &&
           (row.level != inter_node) == (is_within_node(at.row) == true);
  });
  return found == rows.end() ? std::nullopt : std::optional(found->bytes);
}

}  // namespace

bool is_slow_rank(Inquiry& at) {
  if (!has_uneven_ranks(at.stretch.samples)) return false;
  const RankTimes times = at.row.rank_times.value_or(RankTimes{});
  if (at.objection.ground != Ground::rank_times)
    at.add_evidence(
        fmt::format("the ranks take from {} to {}", in_us(times.min_us), in_us(times.max_us)));
  return at.name(
      Cause::slow_rank, "one slow rank, or a few",
      "bind each rank to a core of its own; if it stays, run each half of the nodes alone "
      "until the slow one is found");
}

bool is_few_nics(Inquiry& at) {
  if (!at.lacks_bandwidth() || at.row.transport == "tcp") return false;
  const Machine* const machine = at.scene.options.machine;
  const int usual = at.worst.earlier != nullptr ? at.worst.earlier->nics.value_or(0)
                    : machine != nullptr
                        ? std::min(machine->node.nics, at.row.ranks_per_node.value_or(1))
                        : 0;
  const std::string setting = setting_about(at.row, {"ib_hca", "net_devices"});
  const bool is_newly_set = at.worst.earlier != nullptr &&
                            setting_about(*at.worst.earlier, {"ib_hca", "net_devices"}) != setting;
  if (at.row.nics && *at.row.nics < usual) {
    at.add_evidence(fmt::format("the log shows {} of {} NICs in use", *at.row.nics, usual));
  } else if (!setting.empty() && (is_newly_set || (!at.row.nics && usual > 1))) {
    at.add_evidence("the job set " + setting);
  } else {
    return false;
  }
  return at.name(
      Cause::few_nics, "too few NICs are in use",
      (setting.empty() ? "" : "unset " + setting.substr(0, setting.find('=')) + ", and ") +
          "check that every port is active (ibstat) and visible to the job");
}

bool is_stated_threshold(Inquiry& at) {
  if (at.stretch.before() == nullptr && at.fault.first_bytes <= short_message_bytes &&
      at.stretch.after() == nullptr)
    return false;
  const std::string setting = threshold_setting(at.row);
  if (at.worst.earlier != nullptr
          ? setting != threshold_setting(*at.worst.earlier)
          : !setting.empty() && !at.lacks_bandwidth() && !at.company.has_sound_messages) {
    at.add_evidence(setting.empty()
                        ? "only the other run set " + threshold_setting(*at.worst.earlier)
                        : "the job set " + setting);
    return name_threshold(at);
  }
  if (!at.scene.is_thorough) return false;
  const DiagnosisOptions& options = at.scene.options;
  const std::optional<Bytes> now = eager_limit_in(at, at.scene.rows);
  std::optional<Bytes> usual =
      options.against != nullptr ? eager_limit_in(at, options.against->measurements) : std::nullopt;
  if (!usual && options.machine != nullptr) {
    const char* const level = is_within_node(at.row) == true ? intra_socket : inter_node;
    usual = options.machine->levels[options.machine->level_or_nearest(level)].eager_limit_bytes;
  }
  if (!now || !usual) return false;
  const auto [low, high] = std::minmax(*now, *usual);
  if (high < 2 * low || at.worst.bytes <= low || at.worst.bytes > high) return false;
  at.add_evidence(
      fmt::format("the eager limit is {}, not {}", format_bytes(*now), format_bytes(*usual)));
  return name_threshold(at);
}

bool is_transport(Inquiry& at) {
  const Sample& first = at.stretch.samples.front();
  const double step_us = first.time_us / fewest_steps(at.row);
  const bool is_new_tcp = at.row.transport == "tcp" && at.worst.earlier != nullptr &&
                          at.worst.earlier->transport != "tcp";
  const bool is_all_latency =
      at.stretch.before() == nullptr && first.bytes <= short_message_bytes &&
      step_us >= least_tcp_latency_us && first.exceeds(first.usual_us(), notable_factor);
  // No transport is in the way where longer messages take less, or GPUs reach their full rate.
  const bool recovers =
      at.stretch.after() != nullptr &&
      (at.row.gpu_buffers || first.exceeds(at.stretch.after()->time_us, notable_factor));
  const bool is_impossible = at.objection.ground == Ground::physics;
  const bool is_stated_tcp = at.row.transport == "tcp" && at.row.gpu_buffers &&
                             at.lacks_bandwidth() && at.worst.earlier == nullptr;
  if (!is_impossible && !is_new_tcp && !is_stated_tcp &&
      (at.objection.ground != Ground::reference || !is_all_latency || recovers ||
       at.company.has_sound_messages))
    return false;
  const std::string bind = "give each rank a core of its own, and bind it there";
  // A rank that waits for a core waits for a time slice, which is a millisecond or more.
  constexpr double time_slice_us = 1000;
  if (at.row.transport == "tcp")
    at.add_evidence("the log shows TCP");
  else if (is_all_latency && at.row.collective() && at.row.ranks)
    at.add_evidence(fmt::format("a short message costs about {}", in_us(step_us)));
  if (step_us >= time_slice_us || is_within_node(at.row) == true ||
      !setting_about(at.row, {"oversubscribe"}).empty()) {
    return at.name(Cause::tcp_or_oversubscribed,
                   "oversubscribed cores, or else TCP in place of the fast transport",
                   bind + "; then rule out TCP",
                   at.acting(at.implementation.fast_transport_environment(at.library)));
  }
  const Environment environment =
      at.acting(at.implementation.fast_transport_environment(at.library));
  return at.name(
      Cause::tcp_or_oversubscribed,
      at.row.transport == "tcp" ? "TCP in place of the fabric"
                                : "TCP in place of the fabric, or oversubscribed cores",
      environment.empty()
          ? (is_of_nccl(at.row) ? "run with NCCL_DEBUG=INFO: its NET lines say why the fabric, or "
                                  "the plug-in for it, was not found"
                                : bind)
          : fmt::format("rule out TCP in {}, so that the job uses the fabric or says why it cannot",
                        at.library.title()),
      environment);
}

bool is_odd_job(Inquiry& at) {
  return at.objection.ground == Ground::other_ranks &&
         at.name(
             Cause::unknown,
             "this log cannot tell: this job's nodes or links, or what the library does on this "
             "many ranks",
             "repeat the run on other nodes: if it stays slow, the algorithm is at fault");
}

bool is_added_latency(Inquiry& at) {
  const Sample* const after = at.stretch.after();
  if (at.objection.ground != Ground::reference || at.stretch.before() != nullptr ||
      after == nullptr || at.fault.first_bytes > short_message_bytes ||
      at.stretch.samples.back().time_us > after->time_us ||
      (at.row.collective() && !at.company.is_shared() &&
       (at.company.has_sound_messages || !at.company.sound_collectives.empty())))
    return false;
  return at.name(Cause::unknown,
                 "this log cannot tell why latency is higher: farther nodes, unbound ranks, a "
                 "slower transport or more steps",
                 at.telling_run());
}

bool is_shared_threshold(Inquiry& at) {
  const bool steps_up = !at.row.collective() && at.stretch.before() != nullptr &&
                        !at.lacks_bandwidth() && at.fault.first_bytes <= mebibyte;
  if (!could_be_threshold(at) && !steps_up) return false;
  if (at.row.collective() && !at.company.is_shared()) return false;
  if (at.row.collective())
    at.add_evidence(at.company.has_slow_messages ? "single messages of these sizes are slow too"
                                                 : "other collectives are slow at these sizes too");
  return name_threshold(at);
}

bool is_link(Inquiry& at) {
  if (!at.lacks_bandwidth()) return false;
  if (!at.company.is_shared() && !at.company.sound_collectives.empty()) {
    at.add_evidence("other collectives of these sizes are not slow");
    return !at.stretch.series->is_forced && name_unseen_choice(at);
  }
  at.add_evidence(at.company.is_shared() ? "long messages are slow in other tables too"
                                         : "only long messages are slow");
  if (is_of_nccl(at.row)) {
    return at.name(
        Cause::slow_link, "a slow path from the GPUs to the network: PCIe, a port or a link",
        "check that PCIe ACS is off (lspci -vvv shows SrcValid-), that GPUDirect RDMA is on "
        "(NCCL_DEBUG=INFO shows GDRDMA), and that every port is up at its full rate");
  }
  if (!at.row.collective())
    return at.name(Cause::slow_link, "a slow or congested link",
                   "check the rate of both ports (ibstat), their error counters, and the width of "
                   "each NIC's PCIe link (lspci -vv)");
  return at.name(
      Cause::slow_link, "a slow or congested link",
      "time every node's link with `collcast probe --survey`, and diagnose that" +
          std::string(!at.company.is_shared() ? "; if all are alike, the algorithm is at fault"
                                              : ""));
}

bool name_threshold(Inquiry& at) {
  const bool grows = at.stretch.samples.back().excess_us() >
                     2 * notable_factor * at.stretch.samples.front().excess_us();
  const Sample* const before = at.stretch.before();
  const bool lowers = grows && before != nullptr && at.stretch.after() != nullptr;
  const auto path = is_within_node(at.row) == true ? Implementation::Path::within_node
                                                   : Implementation::Path::between_nodes;
  const Bytes limit = lowers ? before->bytes : at.fault.last_bytes;
  const char* const cause =
      "a protocol threshold: the library sends these sizes by another protocol";
  // The job's own limit may already lie on that side of the slow sizes.
  const std::string setting = threshold_setting(at.row);
  const std::optional<double> set_bytes = to_number(setting.substr(setting.find('=') + 1));
  if (set_bytes && (lowers ? *set_bytes <= static_cast<double>(limit)
                           : *set_bytes >= static_cast<double>(limit))) {
    return at.name(Cause::protocol_threshold, cause,
                   "run it without " + setting.substr(0, setting.find('=')) +
                       ", and give this log to --against");
  }
  const Environment environment =
      at.acting(at.implementation.eager_limit_environment(at.library, {path, limit, lowers}));
  return at.name(Cause::protocol_threshold, cause,
                 environment.empty()
                     ? fmt::format("time these sizes under each protocol that {} lets you force",
                                   at.library.title())
                     : fmt::format("{} the eager limit to {} in {}", lowers ? "lower" : "raise",
                                   format_bytes(limit), at.library.title()),
                 environment);
}

bool could_be_threshold(const Inquiry& at) {
  return at.stretch.after() != nullptr && at.fault.last_bytes <= mebibyte;
}

}  // namespace collcast::diagnosis
