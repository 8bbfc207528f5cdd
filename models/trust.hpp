#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/parameter.hpp"
#include "models/vocabulary.hpp"

namespace collcast {

enum class Origin : std::uint8_t { fitted, published, given, assumed };

template <>
struct Vocabulary<Origin> {
  static constexpr std::string_view what = "origin";
  static constexpr auto spellings =
      std::to_array<Spelling<Origin>>({{Origin::fitted, "fitted"},
                                       {Origin::published, "published"},
                                       {Origin::given, "given"},
                                       {Origin::assumed, "assumed"}});
};

/// Where a parameter came from, and how well it is known.
struct Provenance {
  Origin origin = Origin::assumed;
  std::string source;
  double uncertainty = 0;  ///< Standard deviation of its logarithm.
};

/// The reach of the measurements behind a machine.
struct MeasuredRange {
  Bytes smallest_bytes = 0;
  Bytes largest_bytes = 0;
  Rank max_nodes = 1;
  Rank max_ranks_per_node = 1;
};

/// What physics left unexplained for one algorithm at one size and scale.
struct Residual {
  Bytes bytes = 0;
  Rank ranks = 0;
  double log_ratio = 0;  ///< ln(measured / forecast)
};

/// An algorithm whose timings were fitted.
struct Calibration {
  Collective collective = Collective::allreduce;
  std::string algorithm;
  Statistic statistic = Statistic::max;
  double error = 0;  ///< Standard deviation of ln(measured / forecast) on held-out points.
  std::vector<Residual> correction;  ///< Empty unless cross-validation showed that it helps.
};

class Anchors;

struct Trust {
  /// By parameter name, such as `inter_node.gap` or `node.copy`; a bare `inter_node` covers the
  /// level.
  std::map<std::string, Provenance> parameters;
  std::map<Model, double> fit_error;  ///< Standard deviation of ln(measured / fitted).
  std::optional<MeasuredRange> measured;
  std::vector<Calibration> calibrations;  ///< Only from a version 1 file, in place of `anchors`.
  /// The timings of collectives that the Send/Recv model's forecasts are held to; null if none.
  std::shared_ptr<const Anchors> anchors;

  /// The entry for `parameter` or for the group before its dot; null if there is neither.
  [[nodiscard]] const Provenance* provenance_of(const std::string& parameter) const {
    auto found = parameters.find(parameter);
    if (found == parameters.end())
      found = parameters.find(parameter.substr(0, parameter.find('.')));
    return found == parameters.end() ? nullptr : &found->second;
  }

  [[nodiscard]] bool is_assumed(const std::string& parameter) const {
    const Provenance* const provenance = provenance_of(parameter);
    return provenance != nullptr && provenance->origin == Origin::assumed;
  }
  [[nodiscard]] const Provenance* provenance_of(const Parameter& parameter) const {
    return provenance_of(parameter.name());
  }
  [[nodiscard]] bool is_assumed(const Parameter& parameter) const {
    return is_assumed(parameter.name());
  }
  [[nodiscard]] bool is_given(const Parameter& parameter) const {
    const Provenance* const provenance = provenance_of(parameter);
    return provenance != nullptr && provenance->origin == Origin::given;
  }
  void record(const Parameter& parameter, Provenance provenance) {
    parameters[parameter.name()] = std::move(provenance);
  }
  /// Forgets what was learnt of the reducing switches, and takes what `other` knows of its own.
  void replace_switches(const Trust& other);
};

}  // namespace collcast
