#include "fit/anchoring/anchors.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "collectives/algorithms/defaults.hpp"
#include "collectives/forecast/anchoring.hpp"
#include "collectives/forecast/parallel.hpp"
#include "fit/anchoring/scales.hpp"
#include "fit/refinement/stand_ins.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// The timings of one choice.
struct TimedChoice {
  Choice choice;
  std::vector<const Observation*> timings;
};

/// Drops the options that the algorithm does not take, or takes by default.
Choice choice_timed_by(const Observation& observation) {
  const Problem& problem = observation.problem;
  const Measurement& row = observation.row;
  Choice choice{row.algorithm};
  if (find_algorithm(problem.collective, row.algorithm, problem.library) != nullptr) {
    choice = resolve_choice(problem, row.algorithm);
    if (!choice.entry->is(Algorithm::segments)) choice.segment_bytes = 0;
    if (!choice.entry->is(Algorithm::fans_out) || choice.fanout == choice.entry->usual_fanout())
      choice.fanout.reset();
  }
  choice.protocol = find_named<Protocol>(row.protocol);
  return choice;
}

using TimingsByChoice = std::map<Choice, std::vector<const Observation*>>;

/// For each timing of a default, how far it is from that of the algorithm that it should have run,
/// if that was forced in the same call.
std::vector<double> gaps_to_forced(const TimedChoice& timed,
                                   const std::vector<std::optional<Anchor>>& points,
                                   const TimingsByChoice& all) {
  const auto call_of = [](const Observation& each, std::string_view runs) {
    const AnchoredJob job = job_of(each.problem.layout);
    return std::tuple(runs, job.ranks, job.ranks_per_node, job.placement, each.problem.bytes(),
                      each.problem.op, each.problem.datatype, each.row.statistic);
  };
  std::map<decltype(call_of(*timed.timings[0], "")), double> forced_us;
  for (const auto& [choice, timings] : all) {
    if (choice.segment_bytes > 0 || choice.fanout) continue;
    for (const Observation* const each : timings)
      forced_us[call_of(*each, choice.algorithm)] = each->row.time_us;
  }
  std::vector<double> gaps;
  for (std::size_t index = 0; index < points.size(); ++index) {
    const std::optional<Anchor>& point = points[index];
    if (!point) continue;
    if (const auto twin = forced_us.find(call_of(*timed.timings[index], point->runs));
        twin != forced_us.end())
      gaps.push_back(std::abs(std::log(point->time_us / twin->second)));
  }
  return gaps;
}

class CollectiveAnchorer {
 public:
  CollectiveAnchorer(Collective collective, const TimingsByChoice& timings, FitResult& result)
      : machine_(result.machine),
        warnings_(result.warnings),
        timings_(timings),
        anchors_{collective} {}

  void add(const TimedChoice& timed) {
    const Choice& choice = timed.choice;
    AnchoredChoice& anchored = anchors_.choices.emplace_back(
        AnchoredChoice{choice.name(), choice.segment_bytes, choice.fanout,
                       choice.protocol ? name_of(*choice.protocol) : ""});
    const Observation& first = *timed.timings[0];
    // Libraries have many algorithms for these, so the usual few seldom include the one that ran.
    const bool has_schedule = std::ranges::none_of(timed.timings, &Observation::is_unscheduled) &&
                              !(first.is_opaque && is_chosen_by_total(first.problem.collective));
    if (has_schedule && first.is_opaque && !first.problem.gpus) {
      anchored.stand_ins =
          find_stand_ins(machine_, timed.timings, usual_defaults(machine_, timed.timings));
      anchored.is_identified = true;
    }
    std::vector<std::optional<Anchor>> points;
    if (has_schedule) points = against_physics(timed, anchored);
    if (!has_schedule || is_stranger(timed, points) || is_overruled(timed, points)) {
      const std::optional<Choice> twin = published_twin(anchors_.collective, choice.algorithm);
      anchored.stand_ins =
          twin ? std::vector{StandIn{0, twin->name(), twin->fanout}}
               : find_stand_ins(machine_, timed.timings, every_stand_in(timed.timings));
      anchored.is_identified = false;
      anchored.scale = prior::stand_in_scale;
      points = against_physics(timed, anchored);
    }
    std::map<std::pair<std::size_t, CallDetails>, std::map<Bytes, std::vector<Anchor>>> curves;
    for (std::size_t index = 0; index < points.size(); ++index) {
      const Observation& each = *timed.timings[index];
      const std::optional<Anchor>& point = points[index];
      if (!point) continue;
      const CallDetails details{each.row.statistic, each.problem.op, each.row.datatype,
                                each.problem.root};
      curves[{job_number(each.problem.layout), details}][point->bytes].push_back(*point);
    }
    for (auto& [key, by_size] : curves) {
      AnchoredCurve& curve = anchored.curves.emplace_back(AnchoredCurve{key.first, key.second});
      for (auto& [bytes, repeats] : by_size) {
        std::ranges::stable_sort(repeats, {}, &Anchor::time_us);
        curve.timings.push_back(repeats[(repeats.size() - 1) / 2]);
      }
    }
    if (curves.empty()) anchors_.choices.pop_back();
  }

  void finish(Anchors& all) {
    if (anchors_.choices.empty()) return;
    choose_scales(anchors_);
    all.collectives.push_back(std::move(anchors_));
  }

 private:
  /// Nothing for a call that sends nothing, or is too costly to price.
  [[nodiscard]] std::vector<std::optional<Anchor>> against_physics(
      const TimedChoice& timed, const AnchoredChoice& anchored) const {
    std::vector<std::optional<Anchor>> points(timed.timings.size());
    parallel_for(points.size(), [&](std::size_t index) {
      const Observation& each = *timed.timings[index];
      const Schedule schedule =
          anchored.only_resembles() || (anchored.is_identified && each.problem.commutes())
              ? stand_in_schedule(each.problem, anchored.stand_ins)
              : Forecaster(machine_).what_runs(each.problem, timed.choice).schedule;
      const std::optional<Timing> timing =
          evaluate(machine_, Model::sendrecv, schedule, {.sensitivities = false});
      const double physics_us = timing ? timing->time_us(each.row.statistic) : 0;
      if (physics_us < shortest_time_us) return;
      points[index] =
          Anchor{each.problem.bytes(), each.row.time_us, std::log(each.row.time_us / physics_us),
                 schedule_label(schedule, &anchored)};
    });
    return points;
  }

  /// Libraries replace a forced algorithm in silence, and a vendor's default may be none of ours.
  bool is_stranger(const TimedChoice& timed, const std::vector<std::optional<Anchor>>& points) {
    const Choice& choice = timed.choice;
    if (choice.entry->is(Algorithm::in_network)) return false;
    std::vector<double> misses;
    for (const std::optional<Anchor>& point : points) {
      if (point) misses.push_back(std::abs(point->log_ratio));
    }
    const double factor = std::exp(quantile(misses, 1 - prior::stranger_share));
    if (!(factor > prior::stranger_factor)) return false;
    if (!timed.timings[0]->is_opaque) {
      warnings_.push_back(fmt::format(
          "{} {} is often {:.2g}× from the time of its schedule; the library may have run "
          "something else, so it is forecast from its timings alone",
          name_of(anchors_.collective), choice.text(), factor));
    }
    return true;
  }

  /// Another component, such as hcoll, may take the default's calls from the library's own rules.
  bool is_overruled(const TimedChoice& timed, const std::vector<std::optional<Anchor>>& points) {
    const Observation& first = *timed.timings[0];
    if (!timed.choice.is_default() || first.is_opaque || first.problem.gpus) return false;
    constexpr std::size_t fewest_pairs = 4;
    const std::vector<double> gaps = gaps_to_forced(timed, points, timings_);
    if (gaps.size() < fewest_pairs || median(gaps) < std::log(prior::unlike_launch_factor))
      return false;
    warnings_.push_back(fmt::format(
        "the default {} is {:.2g}× from the timings of the algorithms that this library should "
        "choose; something else may have run, so it is forecast from its timings alone",
        name_of(anchors_.collective), std::exp(median(gaps))));
    return true;
  }

  std::size_t job_number(const Layout& layout) {
    const AnchoredJob job = job_of(layout);
    const auto [place, is_new] = job_numbers_.try_emplace(
        std::tuple(job.ranks, job.ranks_per_node, job.placement), anchors_.jobs.size());
    if (is_new) anchors_.jobs.push_back(job);
    return place->second;
  }

  const Machine& machine_;
  std::vector<std::string>& warnings_;
  const TimingsByChoice& timings_;
  AnchoredCollective anchors_;
  std::map<std::tuple<Rank, Rank, Placement>, std::size_t> job_numbers_;
};

}  // namespace

void anchor_on(const std::vector<Observation>& observations, FitResult& result) {
  std::map<Collective, TimingsByChoice> groups;
  for (const Observation& each : observations) {
    if (!each.level) groups[each.problem.collective][choice_timed_by(each)].push_back(&each);
  }
  const auto anchors = std::make_shared<Anchors>();
  for (const auto& [collective, choices] : groups) {
    CollectiveAnchorer anchorer(collective, choices, result);
    for (const auto& [choice, timings] : choices) anchorer.add({choice, timings});
    anchorer.finish(*anchors);
  }
  if (anchors->collectives.empty()) return;
  result.machine.evidence.anchors = anchors;
  result.machine.evidence.physics = std::make_shared<const Physics>(result.machine);
}

}  // namespace collcast
