#include "fit/diagnosis/causes.hpp"

#include <fmt/core.h>

#include <set>

#include "collectives/selection/audit.hpp"
#include "fit/diagnosis/checks.hpp"
#include "fit/diagnosis/forecasts.hpp"
#include "fit/timings/observation.hpp"

namespace collcast::diagnosis {
namespace {

double usual_us(const Sample& sample) {
  return sample.objection ? sample.objection->expected_us : sample.time_us;
}

double excess_us(const Sample& sample) { return sample.time_us - usual_us(sample); }

/// How the log's other tables fare at the sizes of a stretch.
struct Company {
  bool has_slow_messages = false;
  bool has_sound_messages = false;
  std::set<Kind> slow_collectives;
  std::set<Kind> sound_collectives;

  [[nodiscard]] bool is_shared() const {
    return has_slow_messages ||
           (!slow_collectives.empty() && slow_collectives.size() >= sound_collectives.size());
  }
};

/// Tries the causes in the order of how direct their evidence is. Each test returns whether it has
/// settled the matter.
class CauseFinder {
 public:
  CauseFinder(const Stretch& stretch, const Scene& scene, Fault& fault)
      : stretch_(stretch),
        scene_(scene),
        fault_(fault),
        worst_(stretch.worst()),
        row_(worst_.row()),
        objection_(worst_.objection.value()),
        library_(request_for(row_).library.value_or(
            scene.options.machine != nullptr ? library_of(*scene.options.machine) : Library{})),
        implementation_(implementation_of(library_)) {}

  void run() {
    if (scene_.is_thorough) find_company();
    const bool is_settled = is_rule() || is_fallback() || is_missing_offload() || is_slow_rank() ||
                            is_few_nics() || is_stated_threshold() || is_forced() ||
                            is_transport() || is_beaten_default() || is_odd_job() ||
                            is_added_latency() || is_shared_threshold() || is_other_algorithm() ||
                            is_link() || is_window();
    if (is_settled) return;
    name(Cause::unknown, "this log cannot tell", telling_run());
  }

 private:
  bool name(Cause kind, std::string cause, std::string remedy,
            const Environment& environment = {}) {
    fault_.kind = kind;
    fault_.cause = std::move(cause);
    fault_.remedy =
        std::move(remedy) + (environment.empty() ? "" : ": " + export_line(environment));
    fault_.environment = environment;
    return true;
  }

  void add_evidence(const std::string& more) { fault_.evidence += "; " + more; }

  [[nodiscard]] std::string telling_run() const {
    if (row_.collective()) {
      return "time a ping-pong (osu_latency) between two of these nodes: if it is slow too, the "
             "transport is at fault, and if not, the algorithm";
    }
    return "repeat the run between two other nodes, and give it to --against";
  }

  void find_company() {
    for (const Series& other : scene_.all) {
      const Measurement& row = other.row();
      if (row.kind == row_.kind || !is_communication(row) || other.is_in_sweep ||
          (row.collective() && row_.collective() && row.ranks != row_.ranks))
        continue;
      const auto first =
          std::ranges::lower_bound(other.samples, fault_.first_bytes, {}, &Sample::bytes);
      const auto end =
          std::ranges::upper_bound(other.samples, fault_.last_bytes, {}, &Sample::bytes);
      if (first == end) continue;
      const auto slow =
          std::count_if(first, end, [](const Sample& each) { return each.objection.has_value(); });
      if (slow > 0 && 2 * slow < end - first) continue;
      if (row.collective()) {
        (slow > 0 ? company_.slow_collectives : company_.sound_collectives).insert(row.kind);
      } else if (row.is(Collective::pingpong)) {
        (slow > 0 ? company_.has_slow_messages : company_.has_sound_messages) = true;
      }
    }
  }

  /// The library's algorithms at the size of `sample`; none if that cannot be known.
  [[nodiscard]] std::vector<Forecast> forecasts_at(const Sample& sample) const {
    const DiagnosisOptions& options = scene_.options;
    const Machine* const machine = options.machine != nullptr ? options.machine : options.typical;
    if (machine == nullptr || !scene_.is_thorough || !problem_of(row_)) return {};
    return library_forecasts(*machine, sample.row());
  }

  [[nodiscard]] Environment forcing(const std::string& algorithm, const Measurement& like) const {
    std::optional<Problem> problem = problem_of(like);
    if (!problem || algorithm == default_algorithm ||
        find_algorithm(problem->collective, algorithm, library_) == nullptr)
      return {};
    problem->library = library_;
    return implementation_.forcing_environment(*problem, resolve_choice(*problem, algorithm));
  }

  /// Names the cause, with the algorithm that was timed or is forecast to be fastest as the remedy.
  bool name_with_better_algorithm(Cause kind, const std::string& cause,
                                  const std::string& first_step = "") {
    const Measurement& like = objection_.faster != nullptr ? *objection_.faster : row_;
    std::string better = like.algorithm;
    if (objection_.faster == nullptr) {
      const std::vector<Forecast> forecasts = forecasts_at(worst_);
      const auto other = std::ranges::find_if(
          forecasts, [&](const Forecast& each) { return each.algorithm != row_.algorithm; });
      better = other == forecasts.end() ? "" : other->algorithm;
    }
    const Environment environment = better.empty() ? Environment{} : forcing(better, like);
    if (environment.empty()) {
      return name(kind, cause,
                  !first_step.empty() ? first_step
                  : !row_.ranks ? "give --ranks and --ppn, and the algorithm to force will be named"
                  : objection_.faster != nullptr ? "use " + better
                                                 : "time each algorithm, as `collcast tune` does");
    }
    return name(
        kind, cause,
        fmt::format("{}force {} in {}, which `collcast tune` can limit to these sizes",
                    first_step.empty() ? "" : first_step + "; or ", better, library_.title()),
        environment);
  }

  bool is_rule() {
    if (!row_.collective() || stretch_.series->is_forced) return false;
    if (scene_.options.rules == nullptr) {
      const std::string file = setting_about(row_, {"file"});
      const bool is_new =
          worst_.earlier == nullptr || setting_about(*worst_.earlier, {"file"}) != file;
      if (file.empty() || !is_new || company_.has_slow_messages) return false;
      add_evidence("the job set " + file);
      return name(Cause::rule, "a rule in the loaded file",
                  "give that file to --rules, which names the rule; or run without it");
    }
    for (const Block& block : scene_.options.rules->blocks) {
      if (row_.collective() != block.collective ||
          (row_.ranks && (*row_.ranks < block.from_ranks || *row_.ranks > block.to_ranks)))
        continue;
      const auto after = std::ranges::upper_bound(block.rules, row_.bytes, {}, &Rule::from_bytes);
      if (after == block.rules.begin()) continue;
      const auto index = static_cast<std::size_t>(after - block.rules.begin()) - 1;
      const Rule& rule = block.rules[index];
      // A rule that hands the call back can only stand out between rules that do not.
      if (company_.is_shared() || (rule.choice.is_default() && !stands_alone(block, index)))
        return false;
      add_evidence(fmt::format("the rule for {} selects {}", describe_range(block, index),
                               rule.choice.text()));
      const std::string place =
          rule.line == 0 ? "that rule" : fmt::format("the rule on line {}", rule.line);
      return name(Cause::rule, "a rule in the loaded file",
                  "change or remove " + place + "; `collcast audit` checks the rest");
    }
    return false;
  }

  [[nodiscard]] bool stands_alone(const Block& block, std::size_t index) const {
    const Sample* const before = stretch_.before();
    const Sample* const after = stretch_.after();
    return before != nullptr && after != nullptr && block.rules[index].from_bytes > before->bytes &&
           block.last_bytes(index).value_or(max_bytes) < after->bytes;
  }

  bool is_fallback() {
    const Measurement& row = stretch_.samples[stretch_.samples.size() / 2].row();
    const std::optional<std::string> other = fallback_of(row);
    if (!stretch_.series->is_forced || !other) return false;
    const Elements count = row.bytes / width_of(row.datatype.value_or(default_datatype(row.bytes)));
    const std::string why = count < row_.ranks ? "with fewer elements than ranks"
                                               : fmt::format("on {} ranks", row_.ranks.value_or(0));
    return name_with_better_algorithm(
        Cause::fallback,
        fmt::format("the forced algorithm fell back: {}, {} falls back to {}", why, row_.algorithm,
                    *other),
        "stop forcing it");
  }

  bool is_missing_offload() {
    if (!row_.collective() || company_.has_slow_messages) return false;
    const std::string setting = setting_about(row_, {"sharp", "collnet"});
    const std::string earlier =
        worst_.earlier == nullptr ? "" : setting_about(*worst_.earlier, {"sharp", "collnet"});
    const auto is_on = [](const std::string& each) {
      return !each.empty() && !each.ends_with("=0");
    };
    const Algorithm* const entry =
        find_algorithm(row_.collective().value_or(Collective{}), row_.algorithm, library_);
    const bool was_asked = scene_.options.expects_offload || is_on(setting) || is_on(earlier) ||
                           (entry != nullptr && entry->is(Algorithm::in_network));
    if (!was_asked) return false;
    if (const Machine* const machine = scene_.options.machine;
        machine != nullptr && worst_.earlier == nullptr && worst_.reference_us) {
      const Outlook host = outlook_of(*machine, row_, default_algorithm);
      if (worst_.exceeds(host.time_us, host.factor)) return false;
      add_evidence("without offload the forecast is " + in_us(host.time_us));
    } else if (objection_.ground == Ground::physics) {
      return false;
    }
    if (is_on(setting) || is_on(earlier))
      add_evidence("offload was asked for with " + (is_on(setting) ? setting : earlier));
    return name(Cause::no_offload, "offload did not run: the hosts did the reduction",
                "check that the switches' manager runs and has a tree free for the job, and that "
                "the size and datatype are within its limits; SHARP_COLL_LOG_LEVEL=3 says why not");
  }

  bool is_slow_rank() {
    if (!has_uneven_ranks(stretch_.samples)) return false;
    const RankTimes times = row_.rank_times.value_or(RankTimes{});
    if (objection_.ground != Ground::rank_times)
      add_evidence(
          fmt::format("the ranks take from {} to {}", in_us(times.min_us), in_us(times.max_us)));
    return name(
        Cause::slow_rank, "one slow rank, or a few",
        "bind each rank to a core of its own; if it stays, run each half of the nodes alone "
        "until the slow one is found");
  }

  /// Bandwidth is missing between nodes, and nothing else.
  [[nodiscard]] bool lacks_bandwidth() const {
    const Sample& first = stretch_.series->samples.front();
    const bool is_bound_by_rate = !first.objection || first.bytes > short_message_bytes ||
                                  excess_us(stretch_.samples.back()) > 100 * excess_us(first);
    return objection_.ground == Ground::reference && stretch_.after() == nullptr &&
           is_bound_by_rate && is_within_node(row_) != true && fault_.last_bytes > 16 * kibibyte;
  }

  bool is_few_nics() {
    if (!lacks_bandwidth() || row_.transport == "tcp") return false;
    const Machine* const machine = scene_.options.machine;
    const int usual = worst_.earlier != nullptr ? worst_.earlier->nics.value_or(0)
                      : machine != nullptr
                          ? std::min(machine->node.nics, row_.ranks_per_node.value_or(1))
                          : 0;
    const std::string setting = setting_about(row_, {"ib_hca", "net_devices"});
    const bool is_newly_set = worst_.earlier != nullptr &&
                              setting_about(*worst_.earlier, {"ib_hca", "net_devices"}) != setting;
    const Sample& last = stretch_.samples.back();
    const double factor = last.time_us / usual_us(last);
    if (row_.nics && *row_.nics < usual) {
      add_evidence(fmt::format("the log shows {} of {} NICs in use", *row_.nics, usual));
    } else if (!setting.empty() && (is_newly_set || (!row_.nics && usual > 1))) {
      add_evidence("the job set " + setting);
    } else if (!row_.nics && usual > 1 && factor < notable_factor * usual) {
      add_evidence(fmt::format("that is the rate of about {:.0f} of a node's {} NICs",
                               std::max(1.0, usual / factor), usual));
    } else {
      return false;
    }
    return name(
        Cause::few_nics, "too few NICs are in use",
        (setting.empty() ? "" : "unset " + setting.substr(0, setting.find('=')) + ", and ") +
            "check that every port is active (ibstat) and visible to the job");
  }

  /// A handshake adds the same time at every size, so its limit should rise. A protocol whose cost
  /// grows with size should end sooner.
  bool name_threshold() {
    const bool grows = excess_us(stretch_.samples.back()) >
                       2 * notable_factor * excess_us(stretch_.samples.front());
    const Sample* const before = stretch_.before();
    const bool lowers = grows && before != nullptr && stretch_.after() != nullptr;
    const Bytes limit = lowers ? before->bytes : fault_.last_bytes;
    const auto path = is_within_node(row_) == true ? Implementation::Path::within_node
                                                   : Implementation::Path::between_nodes;
    return name(Cause::protocol_threshold,
                "a protocol threshold: the library sends these sizes by another protocol",
                fmt::format("{} the eager limit to {} in {}", lowers ? "lower" : "raise",
                            format_bytes(limit), library_.title()),
                implementation_.eager_limit_environment(library_, path, limit));
  }

  [[nodiscard]] std::optional<Bytes> eager_limit_in(const std::vector<Measurement>& rows) const {
    const auto found = std::ranges::find_if(rows, [&](const Measurement& row) {
      return row.is(Probe::eager_limit) &&
             (row.level != inter_node) == (is_within_node(row_) == true);
    });
    return found == rows.end() ? std::nullopt : std::optional(found->bytes);
  }

  /// The job moved a threshold, or the probe found it elsewhere than before.
  bool is_stated_threshold() {
    if (stretch_.before() == nullptr && fault_.first_bytes <= short_message_bytes &&
        stretch_.after() == nullptr)
      return false;
    const std::string setting = threshold_setting(row_);
    if (worst_.earlier != nullptr
            ? setting != threshold_setting(*worst_.earlier)
            : !setting.empty() && !lacks_bandwidth() && !company_.has_sound_messages) {
      add_evidence(setting.empty() ? "only the other run set " + threshold_setting(*worst_.earlier)
                                   : "the job set " + setting);
      return name_threshold();
    }
    if (!scene_.is_thorough) return false;
    const DiagnosisOptions& options = scene_.options;
    const std::optional<Bytes> now = eager_limit_in(scene_.rows);
    std::optional<Bytes> usual =
        options.against != nullptr ? eager_limit_in(options.against->measurements) : std::nullopt;
    if (!usual && options.machine != nullptr) {
      const char* const level = is_within_node(row_) == true ? intra_socket : inter_node;
      usual = options.machine->levels[options.machine->level_or_nearest(level)].eager_limit_bytes;
    }
    if (!now || !usual) return false;
    const auto [low, high] = std::minmax(*now, *usual);
    if (high < 2 * low || worst_.bytes <= low || worst_.bytes > high) return false;
    add_evidence(
        fmt::format("the eager limit is {}, not {}", format_bytes(*now), format_bytes(*usual)));
    return name_threshold();
  }

  bool is_forced() {
    const Series& series = *stretch_.series;
    if (!series.is_forced || company_.is_shared()) return false;
    const bool loses =
        objection_.ground == Ground::other_algorithm ||
        objection_.ground == Ground::other_collectives ||
        (worst_.earlier != nullptr && worst_.earlier->algorithm != row_.algorithm) ||
        (worst_.reference_us && !worst_.exceeds(*worst_.reference_us, notable_factor) &&
         objection_.expected_us < *worst_.reference_us);
    return loses &&
           name_with_better_algorithm(
               Cause::forced_algorithm,
               fmt::format("the forced algorithm, {}, is a poor choice here", row_.algorithm),
               "stop forcing it");
  }

  bool is_transport() {
    const Sample& first = stretch_.samples.front();
    const double step_us = first.time_us / fewest_steps(row_);
    const bool is_new_tcp =
        row_.transport == "tcp" && worst_.earlier != nullptr && worst_.earlier->transport != "tcp";
    const bool is_all_latency =
        stretch_.before() == nullptr && first.bytes <= short_message_bytes &&
        step_us >= least_tcp_latency_us && first.exceeds(usual_us(first), notable_factor);
    // Where longer messages take less, no transport is in the way.
    const bool recovers =
        stretch_.after() != nullptr && first.exceeds(stretch_.after()->time_us, notable_factor);
    const bool has_outside_ground =
        objection_.ground == Ground::reference || objection_.ground == Ground::physics;
    const bool is_stated_tcp = row_.transport == "tcp" && row_.gpu_buffers && lacks_bandwidth() &&
                               worst_.earlier == nullptr;
    if (!is_new_tcp && !is_stated_tcp &&
        (!has_outside_ground || !is_all_latency || recovers || company_.has_sound_messages))
      return false;
    const std::string bind = "give each rank a core of its own, and bind it there";
    // A rank that waits for a core waits for a time slice, which is a millisecond or more.
    constexpr double time_slice_us = 1000;
    if (row_.transport == "tcp")
      add_evidence("the log shows TCP");
    else if (is_all_latency)
      add_evidence(fmt::format("a short message costs about {}", in_us(step_us)));
    if (step_us >= time_slice_us || is_within_node(row_) == true ||
        !setting_about(row_, {"oversubscribe"}).empty()) {
      return name(Cause::tcp_or_oversubscribed,
                  "oversubscribed cores, or else TCP in place of the fast transport",
                  bind + "; then rule out TCP",
                  implementation_.fast_transport_environment(library_));
    }
    return name(
        Cause::tcp_or_oversubscribed,
        row_.transport == "tcp" ? "TCP in place of the fabric"
                                : "TCP in place of the fabric, or oversubscribed cores",
        fmt::format("rule out TCP in {}, so that the job uses the fabric or says why it cannot",
                    library_.title()),
        implementation_.fast_transport_environment(library_));
  }

  bool name_poor_default() {
    return name_with_better_algorithm(Cause::poor_default,
                                      "the library's default algorithm is a poor choice here");
  }

  bool is_beaten_default() {
    const bool is_beaten =
        objection_.ground == Ground::other_algorithm ||
        objection_.ground == Ground::other_collectives ||
        (objection_.ground == Ground::other_ranks && fault_.first_bytes <= short_message_bytes &&
         worst_.time_us < 1000 * fewest_steps(row_));
    return is_beaten && !stretch_.series->is_forced && name_poor_default();
  }

  bool is_odd_job() {
    return objection_.ground == Ground::other_ranks &&
           name(Cause::unknown,
                "this log cannot tell: this job's nodes or links, or what the library does on this "
                "many ranks",
                "repeat the run on other nodes: if it stays slow, the algorithm is at fault");
  }

  /// Every message takes a little longer, which fades among the long ones.
  bool is_added_latency() {
    const Sample* const after = stretch_.after();
    if (objection_.ground != Ground::reference || stretch_.before() != nullptr ||
        after == nullptr || fault_.first_bytes > short_message_bytes ||
        stretch_.samples.back().time_us > after->time_us ||
        (row_.collective() && !company_.is_shared() &&
         (company_.has_sound_messages || !company_.sound_collectives.empty())))
      return false;
    return name(Cause::unknown,
                "this log cannot tell why latency is higher: farther nodes, unbound ranks, a "
                "slower transport or more steps",
                telling_run());
  }

  /// Thresholds lie below a mebibyte, and the sizes beyond them are sound again.
  [[nodiscard]] bool could_be_threshold() const {
    return stretch_.after() != nullptr && fault_.last_bytes <= mebibyte;
  }

  /// Single messages, or several collectives, are slow over the same range of sizes.
  bool is_shared_threshold() {
    const bool steps_up = !row_.collective() && stretch_.before() != nullptr &&
                          !lacks_bandwidth() && fault_.first_bytes <= mebibyte;
    if (!could_be_threshold() && !steps_up) return false;
    if (row_.collective() && !company_.is_shared()) return false;
    if (row_.collective())
      add_evidence(company_.has_slow_messages ? "single messages of these sizes are slow too"
                                              : "other collectives are slow at these sizes too");
    return name_threshold();
  }

  /// The times follow the forecast of an algorithm that should not be running.
  bool is_other_algorithm() {
    if (scene_.options.machine == nullptr || objection_.ground != Ground::reference ||
        company_.is_shared())
      return false;
    std::map<std::string, double> misfits;
    for (const Sample* const sample :
         {&stretch_.samples[stretch_.samples.size() / 2], &stretch_.samples.back()}) {
      for (const Forecast& each : forecasts_at(*sample)) {
        double& misfit = misfits[each.algorithm];
        misfit = std::max(misfit, std::abs(std::log(each.time_us / sample->time_us)));
      }
    }
    const auto best =
        std::ranges::min_element(misfits, {}, [](const auto& each) { return each.second; });
    // Any looser, and one of a library's many algorithms would fit by chance.
    const double close_fit = std::log(1.2);
    if (best == misfits.end() || best->second > close_fit || best->first == row_.algorithm)
      return false;
    add_evidence("the times are those forecast for " + best->first);
    return name_unseen_choice();
  }

  /// The algorithm is not the one expected. A forced one serves all sizes, and a rule some.
  bool name_unseen_choice() {
    if (worst_.earlier != nullptr && worst_.earlier->library != row_.library &&
        !row_.library.empty() && !worst_.earlier->library.empty()) {
      add_evidence("the other run used " + worst_.earlier->library);
      return name_poor_default();
    }
    if (stretch_.after() == nullptr) {
      return name_with_better_algorithm(
          Cause::forced_algorithm,
          "a poor algorithm is forced, by a setting or a rule that the log does not show",
          "look for it in the environment and the site's files");
    }
    return name_with_better_algorithm(
        Cause::rule,
        "a rule in a loaded file, or a changed default, picks a poor algorithm for these sizes",
        "give any rules file to --rules");
  }

  bool is_link() {
    if (!lacks_bandwidth()) return false;
    if (!company_.is_shared() && !company_.sound_collectives.empty()) {
      add_evidence("other collectives of these sizes are not slow");
      return !stretch_.series->is_forced && name_unseen_choice();
    }
    add_evidence(company_.is_shared() ? "long messages are slow in other tables too"
                                      : "only long messages are slow");
    return name(
        Cause::slow_link, "a slow or congested link",
        "time osu_bw from one node to each of the others, and check the slow port's rate and "
        "error counters" +
            std::string(row_.collective() && !company_.is_shared()
                            ? "; if all are alike, the algorithm is at fault"
                            : ""));
  }

  /// The library's default changes its algorithm where the stretch begins or ends.
  bool is_at_switch_point() {
    const std::optional<std::string> picked = effective_algorithm(row_, default_algorithm);
    if (!picked || request_for(row_).library.value_or(Library{}) != library_ ||
        !implementation_.knows_default(library_, row_.collective().value_or(Collective{})))
      return false;
    for (const Sample* const beside : {stretch_.after(), stretch_.before()}) {
      if (beside == nullptr) continue;
      const std::string other =
          effective_algorithm(beside->row(), default_algorithm).value_or(*picked);
      if (other == *picked) continue;
      add_evidence(fmt::format("{} picks {} here, and {} at {}", library_.title(), *picked, other,
                               format_bytes(beside->bytes)));
      return true;
    }
    return false;
  }

  /// One collective is slow over a range of sizes, and sound beyond it.
  bool is_window() {
    if (!row_.collective() || (stretch_.before() == nullptr && stretch_.after() == nullptr))
      return false;
    const Series& series = *stretch_.series;
    if (series.is_forced)
      return stretch_.samples.size() > 1 && could_be_threshold() && !company_.has_sound_messages &&
             name_threshold();
    const bool has_company = company_.has_sound_messages || !company_.sound_collectives.empty();
    if (objection_.ground == Ground::reference)
      return !company_.is_shared() && name_unseen_choice();
    if (is_at_switch_point()) return name_poor_default();
    if (stretch_.after() == nullptr) {
      return name(Cause::unknown,
                  "this log cannot tell: a change of algorithm, or buffers that outgrow a cache",
                  "force each algorithm at these sizes, as `collcast tune` does: if all jump, "
                  "memory is the limit");
    }
    // One row could be a passing disturbance.
    if (stretch_.samples.size() == 1 && !has_company) {
      return name(
          Cause::unknown,
          "this log cannot tell: a passing disturbance, or a change of algorithm or protocol",
          "repeat the run; if the row stays slow, " + telling_run());
    }
    return name_with_better_algorithm(
        Cause::poor_default, has_company
                                 ? "the library's default algorithm is a poor choice here"
                                 : "the library's default algorithm is a poor choice here, or, if "
                                   "osu_latency is slow at these sizes too, a protocol threshold");
  }

  const Stretch& stretch_;
  const Scene& scene_;
  Fault& fault_;
  const Sample& worst_;
  const Measurement& row_;
  const Objection& objection_;
  Library library_;
  const Implementation& implementation_;
  Company company_;
};

}  // namespace

const Sample& Stretch::worst() const {
  return *std::ranges::max_element(
      samples, {}, [](const Sample& each) { return each.time_us / usual_us(each); });
}

const Sample* Stretch::before() const {
  return samples.data() == series->samples.data() ? nullptr : samples.data() - 1;
}

const Sample* Stretch::after() const {
  return &samples.back() == &series->samples.back() ? nullptr : &samples.back() + 1;
}

void find_cause(const Stretch& stretch, const Scene& scene, Fault& fault) {
  CauseFinder(stretch, scene, fault).run();
}

}  // namespace collcast::diagnosis
