#pragma once

#include "cli/commands/command.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "collectives/forecast/sweep.hpp"

// What `predict` and `report` have in common, so that they cannot give different answers.
namespace collcast::cli {

/// A machine, and the question put to it but for the ranks and bytes.
struct Side {
  std::shared_ptr<const Machine> machine;
  Request request;
};

Side read_side(const Field& options, Context& context);

/// The other side of a comparison, answered at the same points as this one.
struct Rival {
  std::string name;
  Sweep sweep;
  bool shares_machine = false;

  /// Nothing if either takes no time.
  [[nodiscard]] std::optional<Ratio> ratio(const Forecast& ours, const Forecast& theirs) const;
};

/// Adds those of `more` that `notes` lacks, saying what they are of.
void add_labelled(std::vector<std::string>& notes, const std::string& label,
                  const std::vector<std::string>& more);

/// Nothing without `against`. The other side's own warnings go to `reply`, under its name.
std::optional<Rival> sweep_rival(const Field& options, const Flags& flags, Context& context,
                                 const Side& ours, const std::vector<Rank>& ranks,
                                 const std::vector<Bytes>& sizes, Reply& reply);

/// The other side's forecast of the same algorithm, or else its fastest; null if it has none.
const Forecast* counterpart_of(const Forecast& ours, const Prediction& theirs);

/// Adds a member that `object` cannot have yet, without looking for it first.
template <typename Value>
void append(Json& object, const char* key, Value&& value) {
  object.get_ref<Json::object_t&>().emplace_back(key, std::forward<Value>(value));
}

Json forecast_to_json(const Forecast& forecast, const SweepPoint& point);
Json breakdown_to_json(const Breakdown& parts);

/// Adds the other side's forecast and the ratio to `json`; nulls if `theirs` is.
void add_ratio(Json& json, const Rival& rival, const Forecast& ours, const Forecast* theirs);

/// At each point, the fastest of one side beside the fastest of the other.
Json comparisons_to_json(const Sweep& ours, const Rival& rival);

}  // namespace collcast::cli
