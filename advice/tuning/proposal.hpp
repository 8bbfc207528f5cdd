#pragma once

#include "advice/tuning/sites.hpp"

namespace collcast {

/// A range of calls in which one choice is to replace the default.
struct Proposal {
  TrialCall call;  ///< The collective, the layout and the choice.
  Bytes first_bytes = 0;
  Bytes last_bytes = 0;
  std::vector<Bytes> sizes;  ///< To time it at, ascending. The outer two stand for its ends.
  /// How far the model's evidence may carry it beyond what was timed.
  Bytes floor_bytes = 0;
  Bytes ceiling_bytes = 0;
  Rank ceiling_ranks = 0;
  Rank last_ranks = 0;  ///< It applies from `call.ranks` to this.
  MeasuredGain gain;    ///< Over its `sizes`, once it has been checked.

  [[nodiscard]] TrialCall call_at(Bytes bytes) const {
    TrialCall sized = call;
    sized.bytes = bytes;
    return sized;
  }
  /// Whether the library would apply it to `other`, whatever the layout of that.
  [[nodiscard]] bool covers(const TrialCall& other) const {
    return other.collective == call.collective && other.ranks >= call.ranks &&
           other.ranks <= last_ranks && other.bytes >= first_bytes && other.bytes <= last_bytes;
  }
};

/// The rules of `table` that change something, within the sizes that were searched.
std::vector<Proposal> proposals_in(const SelectionTable& table, const TrialPricer& pricer);

/// Carries a proposal to larger and smaller sizes and to more ranks, for as long as the model finds
/// it likely to win.
void carry_on_evidence(Proposal& proposal, const TrialPricer& pricer);

/// False for a rule by size where the library's table can have only one for all sizes.
bool can_be_written(const Proposal& proposal, const Expressible& expressible);

/// A table of just these, which leaves every other call to the default.
SelectionTable table_of(std::vector<Proposal> proposals, const SelectOptions& selection);

}  // namespace collcast
