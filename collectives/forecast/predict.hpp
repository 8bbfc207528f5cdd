#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/algorithms/choice.hpp"
#include "collectives/forecast/basis.hpp"
#include "collectives/timing/timing.hpp"

namespace collcast {

/// A question to a machine. What is left unset takes the default that the command line has.
struct Request {
  Collective collective = Collective::allreduce;
  Rank ranks = 2;
  Rank ppn = 1;
  Bytes bytes = 0;        ///< One rank's vector, or one rank's block.
  std::string algorithm;  ///< Empty: all of them.
  std::optional<Model> model;
  std::optional<Library> library;  ///< Else the one that was measured, else Open MPI 4.1.
  std::optional<Datatype> datatype;
  Op op = Op::sum;
  Rank root = 0;
  Bytes segment_bytes = 0;
  std::optional<int> fanout;
  Placement placement = Placement::block;
  std::optional<Rank> ranks_per_socket;
  std::string level;  ///< Prices every message at this level.
  Statistic statistic = Statistic::max;
  bool library_only = false;  ///< Lists only what the library can run.
  bool reference = false;     ///< Always uses the reference simulator.
  Effort effort;
  std::optional<Protocol> protocol;  ///< Unset: the library's own.
};

/// Where the time of the critical path goes.
struct Breakdown {
  double latency_us = 0;
  double transfer_us = 0;
  double reduction_us = 0;  ///< With local copies.
  double contention_us = 0;
  double correction_us = 0;  ///< Learned from this algorithm's timings; not physics.
};

struct ForecastError;

struct Forecast {
  std::string algorithm;
  std::string effective_algorithm;  ///< After fallbacks.
  double time_us = 0;
  double low_us = 0;  ///< With `high_us`, a 90% interval.
  double high_us = 0;
  Breakdown breakdown;
  Method method = Method::fast;
  bool in_library = true;
  std::string note;                  ///< Why something else runs, or how `default` was found.
  std::vector<std::string> assumed;  ///< Assumed parameters that matter here.
  Basis basis = Basis::physics;
  double doublings_beyond = 0;  ///< Of size, nodes and ranks per node, outside what was timed.
  bool timings_alone = false;   ///< No schedule is known to be what runs.
  std::shared_ptr<const ForecastError> error;  ///< For `ratio_of`.
  std::optional<Protocol> protocol;            ///< That runs, on GPUs.
};

struct Prediction {
  Model model = Model::sendrecv;
  Library library;
  Datatype datatype = Datatype::float64;
  std::vector<Forecast> forecasts;  ///< Fastest first.
  std::vector<std::string> skipped;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

Prediction predict(const Machine& machine, const Request& request);

/// The warning for forecasts whose method is `estimate`.
std::string estimate_warning(const std::vector<std::string>& algorithms);

/// The library that the machine was measured with, or Open MPI 4.1 if that is unknown.
Library library_of(const Machine& machine);

/// The model asked for, or the best. Throws if the machine lacks it.
Model model_for(const Machine& machine, std::optional<Model> wanted);

Problem problem_for(const Machine& machine, const Request& request);

/// The level that a lone message is priced at: the farthest that was not assumed.
std::size_t farthest_known_level(const Machine& machine);

/// A schedule as it would run on this machine, and why if that is not what was asked for.
struct Plan {
  Schedule schedule;
  std::string note;
  bool is_stand_in = false;  ///< The schedule only resembles what runs.
};

/// What a user's name for an algorithm means: one of the catalogue, with the problem's options, or
/// one that the machine knows by its timings alone. Throws if it is neither.
Choice choice_for(const Machine& machine, const Problem& problem, std::string_view algorithm);

/// `Choice::resolved`, but one that is known by its timings alone is left with no entry.
Choice resolved_on(const Machine& machine, const Problem& problem, const Choice& choice);

/// The algorithms that were timed on the machine and are not in the catalogue.
std::vector<Choice> unscheduled_choices(const Machine& machine, Collective collective);

/// Adds to `build_schedule` what depends on the machine: inferred defaults, and the limits of
/// offload.
Plan plan_for(const Machine& machine, const Problem& problem, const std::string& algorithm);
Plan plan_choice(const Machine& machine, const Problem& problem, const Choice& wanted);

/// The forecast of a resolved choice, whose plan has been timed.
Forecast forecast_from(const Machine& machine, Model model, const Problem& problem,
                       const Choice& choice, const Plan& plan, const Timing& timing,
                       Statistic statistic);

/// One algorithm's forecast; nothing if it is too costly to price.
std::optional<Forecast> forecast_one(const Machine& machine, Model model, const Problem& problem,
                                     const std::string& algorithm,
                                     Statistic statistic = Statistic::max,
                                     const Effort& effort = {});
std::optional<Forecast> forecast_choice(const Machine& machine, Model model, const Problem& problem,
                                        const Choice& choice, Statistic statistic = Statistic::max,
                                        const Effort& effort = {});

}  // namespace collcast
