#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/forecast/forecast.hpp"
#include "collectives/libraries/library.hpp"
#include "models/machine.hpp"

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
  bool library_only = false;         ///< Lists only what the library can run.
  bool reference = false;            ///< Always uses the reference simulator.
  std::optional<Protocol> protocol;  ///< Unset: the library's own.
  Rank groups =
      1;  ///< Like communicators that make the call at once, each with `ppn` ranks on a node.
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

/// Prices a call by one algorithm, or by all of them:
///
///   predict(machine, {.collective = Collective::bcast, .ranks = 64, .ppn = 8, .bytes = 1024})
Prediction predict(const Machine& machine, const Request& request);

constexpr std::size_t max_sweep_points = 10'000;

struct SweepPoint {
  Rank ranks = 0;
  Bytes bytes = 0;
  Prediction prediction;
};

/// From `bytes` up, `to` is faster than `from`.
struct Crossover {
  Rank ranks = 0;
  Bytes bytes = 0;
  std::string from;
  std::string to;
};

struct Sweep {
  std::vector<SweepPoint> points;  ///< By ranks, then size.
  std::vector<Crossover> crossovers;
};

/// Answers `request` at every combination, on all cores, and finds where between the sizes the
/// winner changes.
Sweep sweep(const Machine& machine, const Request& request, const std::vector<Rank>& ranks,
            std::vector<Bytes> sizes, bool finds_crossovers = true);

}  // namespace collcast
