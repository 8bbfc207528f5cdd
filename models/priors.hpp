#pragma once

#include <array>
#include <string_view>

#include "models/units.hpp"

// Every prior and threshold of a forecast, each with its reason. They are round figures, the same
// for every machine; those that were learnt are in learned_priors.hpp. A "deviation" is the
// standard deviation of ln(measured / forecast), so 0.1 is about 10%. docs/trust.md explains the
// method that uses them.
namespace collcast::prior {

// ---- How far off a forecast may be, for reasons that no timing shows

/// One message, on a curve that was fitted to messages: about the noise of a ping-pong.
constexpr double lone_message = 0.05;
/// An algorithm that was never timed. Its messages are known, and its software overheads are not.
constexpr double untimed_algorithm = 0.2;
/// The same call in another launch, on other nodes.
constexpr double another_launch = 0.06;
/// The same for a version 1 file, which kept no timings and so says less.
constexpr double another_job = 0.1;
/// The physics does not know why it needs a correction. Away from the timings, this share of the
/// correction is therefore in doubt.
constexpr double doubt_in_a_correction = 0.5;
/// The physics gets the effect of a change of hardware to within about this share of that effect.
constexpr double doubt_in_a_change = 0.2;

/// An estimate's bound is set by its rare worst misses, which are about this many times the usual.
constexpr double deviations_in_a_bound = 5;

// ---- Going beyond what was timed

/// Messages below this size all cost about the same, so none is "beyond" another.
constexpr Bytes latency_bound_bytes = 64;
/// With no timings of the collective, each doubling is a new chance of an effect not yet seen.
constexpr double each_size_doubling = 0.1;
constexpr double each_rank_doubling = 0.15;
/// With timings, a cache or a protocol past the largest size may still change the slope.
constexpr double slope_beyond_timings = 0.12;
/// What a larger job newly meets, such as a crowded link or a straggler, can only slow it. So each
/// doubling moves the forecast up by the first of these, and widens only the interval's upper half.
constexpr double usual_slowdown = 0.01;
constexpr double slowdown_by_nodes = another_launch;
constexpr double slowdown_by_crowding = 0.2;  ///< Ranks on one node share more than nodes do.

/// A few ranks in one node land on other cores at each launch: on one cache or far apart, which is
/// up to threefold in latency. A fuller node has all distances in it every time.
constexpr double another_launch_on_few_cores = 0.67;
constexpr Rank few_cores = 4;

// ---- Reading signs in the timings. How much each counts is in learned_priors.hpp.

/// A sign counts up to a factor of two. Beyond that it shows a disturbance, and no trend.
constexpr double strongest_sign = 0.7;
/// Physics that misses the timings by this much has left something out. Noise is a third of it.
constexpr double telling_miss = 0.1;
/// Two jobs show a trend only if they lie this many doublings of the ranks apart.
constexpr double least_telling_step = 0.5;
/// A line's time grows at most with this power of the ranks: a little more than a ring's.
constexpr double steepest_line = 1.2;
/// The clusters that taught the weights show no job farther from the timings.
constexpr double farthest_learned_doublings = 6;

// ---- The floor

/// Noise does not put this many timings of one algorithm below this share of the floor. If they are
/// there, the hardware can do something that the physics lacks, such as use several NICs at once.
constexpr std::size_t timings_that_disprove_a_floor = 3;
constexpr double share_that_disproves_a_floor = 0.8;

/// Timings can undercut their schedule's own floor, as when ranks leave a benchmark's barrier at
/// different times. That is believed for this many doublings beyond them, less and less.
constexpr double reach_below_a_floor = 2;

// ---- Parameters

/// Timings cover a parameter's error up to the share of the time that it had in them. One that had
/// more than this share was pinned down by the fit.
constexpr double share_covered_by_timings = 0.25;
/// An assumed parameter is mentioned once it makes up this share of the time. Less would be noise.
constexpr double notable_share = 0.05;

// ---- Reading between two timed sizes

/// Protocols and pipelines fade into each other, so a real curve lacks about this share of the bend
/// that α + nβ has.
constexpr double knee_rounding = 0.25;
/// A size within this many doublings of a timed one is nearly the same call, so its forecast is
/// drawn to that timing. Benchmarks double their sizes, so half the range between two stays free.
constexpr double reach_of_a_timing = 0.25;

// ---- Which timings correct a call. The nearest say nearly all, and few keep a forecast quick.

constexpr std::size_t most_own_curves = 4;    ///< Of the same choice.
constexpr std::size_t most_like_curves = 3;   ///< Of other choices that run the same schedule.
constexpr std::size_t most_other_curves = 5;  ///< Of the rest of the collective.
/// To show a trend, a further job must lie this share of its distance from those already taken.
constexpr double least_job_spacing = 0.2;

// ---- How alike the errors of two calls are

/// Doublings over which likeness falls by e. Cliffs take a quarter of the first, since a protocol
/// or a cache holds for about three doublings of size.
constexpr double size_reach = 12;
constexpr double nodes_reach = 12;
constexpr double crowding_reach = 6;
/// Leaving one node brings in the network, which counts as this many doublings of the nodes.
constexpr double leaving_the_node = 3;
/// A trend is followed for about this many doublings of the ranks, and then levels off.
constexpr double trend_reach = 8;
/// What remains of the likeness of two calls that differ in one more way. Another placement or
/// statistic follows other messages. Another root, datatype or operation follows the same ones.
constexpr double other_placement = 0.5;
constexpr double other_statistic = 0.5;
constexpr double other_details = 0.8;
/// The deviation of the logarithm of each part's size (see `residual_parts`), before the timings
/// are seen: e times the usual value is no surprise.
constexpr double part_size = 1;
/// No part's size leaves its usual value by more than this many such deviations.
constexpr double farthest_part_size = 4;

// ---- What ran, when the library does not say

/// A library ran something else if more than `stranger_share` of the timings are this many times
/// off the schedule, in either direction. A wrong parameter seldom costs that much.
constexpr double stranger_factor = 3;
constexpr double stranger_share = 0.3;
/// Two launches of one algorithm differ by up to a fifth, and hardly ever by twice that.
constexpr double unlike_launch_factor = 1.4;
/// A stand-in is expected to be this many times as far off as a true schedule.
constexpr double stand_in_scale = 2;
/// A stand-in whose time is right counts for this much of one whose growth is right, because the
/// timings mend a wrong level and can only guess at growth.
constexpr double weight_of_level = 0.5;
/// A library chooses its default to scale. So a stand-in is less likely if it would fall behind the
/// best schedule in a job `scaled_up` times as large. The weight is small: this only settles ties.
constexpr int scaled_up = 8;
constexpr double weight_of_scaling = 0.15;
/// A job speaks for sizes this many doublings outside its own: one step of a benchmark, not two.
constexpr double reach_of_a_job = 1.6;
/// A change of stand-in must explain as much as one timing that is off by this factor.
constexpr double worth_a_switch = 1.2;
/// More is asked before we believe that a default really changes its algorithm: they seldom do.
constexpr double worth_a_switch_of_default = 1.5;

// ---- Whole programs

/// A replay follows every message, so it misjudges a change by less than a single call's forecast.
constexpr double doubt_in_a_replayed_change = 0.1;
/// Any change can alter which message gets a port first. Changes that should cost nothing have
/// moved a replay's communication by up to 1.5%.
constexpr double order_of_messages = 0.01;
/// The communication of a run, on a machine where no run was timed: as far off as an untimed
/// algorithm, with parameters that are partly derived.
constexpr double untimed_machine = 0.35;
/// Calls that have no model, on a machine that is not known to be the profile's, may take this many
/// times more or less. It is about the span from one kind of cluster network to another.
constexpr double unknown_machine_factor = 10;

// ---- When to leave the library's default

/// A gain counts for its expected value less this many deviations. That is the lower end of its 90%
/// interval, so a rule is written only where it is all but sure to win.
constexpr double caution = 1.645;
/// A gain that two timed jobs both showed drifts by about a launch's noise with each doubling.
constexpr double gain_by_doubling = another_launch;
/// A choice that is not sure, and is expected to gain this much, is worth the time of a
/// measurement.
constexpr double worth_timing = 1.15;
/// A smaller gain does not show in a run, and is not worth a rule.
constexpr double least_useful_gain = 0.03;
/// No choice whose rough time is this far behind another turns out to be the better.
constexpr double hopeless_factor = 1.3;

}  // namespace collcast::prior

namespace collcast {

/// One independent part of ln(measured / physics).
struct ResidualPart {
  enum class Owner : std::uint8_t { collective, schedule, choice, stand_in };
  /// `carried` holds for similar jobs, `trend` grows with the ranks, `job` is one launch's, and
  /// `level` holds for any number of nodes.
  enum class Reach : std::uint8_t { carried, trend, job, level };
  enum class Shape : std::uint8_t { smooth, bending, rough, white };

  std::string_view name;
  Owner owner;
  Reach reach;
  Shape shape;
  double usual_deviation;  ///< The middle of its prior. The timings choose the value.
};

// Physics that was fitted to the same timings is usually about a tenth out, and jobs on other nodes
// differ by a little less. Each launch repeats itself within about 1%. A stand-in lends only its
// growth, so its level may be anything.
inline constexpr auto residual_parts = [] {
  using Owner = ResidualPart::Owner;
  using Reach = ResidualPart::Reach;
  using enum ResidualPart::Shape;
  return std::to_array<ResidualPart>({
      {"collective_level", Owner::collective, Reach::level, bending, 0.1},
      {"choice_level", Owner::choice, Reach::level, bending, 0.1},
      {"stand_in_level", Owner::stand_in, Reach::level, bending, 0.5},
      {"collective", Owner::collective, Reach::carried, smooth, 0.1},
      {"collective_cliffs", Owner::collective, Reach::carried, rough, 0.1},
      {"collective_trend", Owner::collective, Reach::trend, smooth, 0.02},
      {"schedule", Owner::schedule, Reach::carried, smooth, 0.1},
      {"schedule_cliffs", Owner::schedule, Reach::carried, rough, 0.1},
      {"choice", Owner::choice, Reach::carried, smooth, 0.1},
      {"choice_cliffs", Owner::choice, Reach::carried, rough, 0.1},
      {"choice_trend", Owner::choice, Reach::trend, smooth, 0.03},
      {"job", Owner::collective, Reach::job, smooth, 0.05},
      {"job_cliffs", Owner::collective, Reach::job, rough, 0.05},
      {"job_schedule", Owner::schedule, Reach::job, rough, 0.05},
      {"job_choice", Owner::choice, Reach::job, rough, 0.03},
      {"noise", Owner::collective, Reach::carried, white, 0.01},
  });
}();

}  // namespace collcast
