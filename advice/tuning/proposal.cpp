#include "advice/tuning/proposal.hpp"

#include <fmt/format.h>

#include <set>

#include "advice/selection/judgement.hpp"
#include "collectives/algorithms/defaults.hpp"

namespace collcast {
namespace {

/// By this size every algorithm is bound by bandwidth, so their order no longer changes.
constexpr Bytes horizon_bytes = 256 * mebibyte;

/// Rounded down to doubles, since a call of odd bytes is not what programs make.
Bytes whole_elements(Bytes bytes) { return bytes < 8 ? bytes : bytes / 8 * 8; }

/// The doublings from `first` to `last`, and the sizes between at which the default changes and so
/// the gain can jump.
std::set<Bytes> sizes_between(Bytes first, Bytes last, const Problem& problem) {
  std::set<Bytes> sizes = {first, last};
  for (Bytes bytes = 1; bytes < last; bytes *= 2) {
    if (bytes > first) sizes.insert(bytes);
  }
  for (const Bytes bytes : default_switch_points(problem)) {
    if (whole_elements(bytes + 7) > first && bytes + 7 < last)
      sizes.insert(whole_elements(bytes + 7));
  }
  return sizes;
}

/// Nobody will time this call, so likely is not enough: the whole interval must be a gain.
bool is_sure_win(const TrialCall& call, const TrialPricer& pricer) {
  const Problem problem = pricer.problem_of(call);
  if (!runs_as_chosen(pricer.with_sendrecv(), problem, call.choice)) return false;
  const Forecaster sendrecv = pricer.with_sendrecv();
  const Judgement judgement = Judge(sendrecv, problem).of(call.choice);
  return judgement.is_likely_win() && judgement.gain.low() > 1;
}

void carry_upwards(Proposal& proposal, const TrialPricer& pricer) {
  const Bytes farthest = whole_elements(std::min(proposal.ceiling_bytes, horizon_bytes));
  if (farthest <= proposal.last_bytes) return;
  for (const Bytes bytes :
       sizes_between(proposal.last_bytes, farthest, pricer.problem_of(proposal.call))) {
    if (bytes == proposal.last_bytes) continue;
    if (!is_sure_win(proposal.call_at(bytes), pricer)) return;
    proposal.last_bytes = bytes;
  }
  proposal.last_bytes = proposal.ceiling_bytes;
}

void carry_downwards(Proposal& proposal, const TrialPricer& pricer) {
  const Bytes farthest = proposal.floor_bytes <= 1 ? 1 : whole_elements(proposal.floor_bytes + 7);
  if (farthest > proposal.first_bytes) return;
  const std::set<Bytes> sizes =
      sizes_between(farthest, proposal.first_bytes, pricer.problem_of(proposal.call));
  for (auto bytes = std::next(sizes.rbegin()); bytes != sizes.rend(); ++bytes) {
    if (!is_sure_win(proposal.call_at(*bytes), pricer)) return;
    proposal.first_bytes = *bytes;
  }
  proposal.first_bytes = proposal.floor_bytes;
}

/// The next count and the last are tried, since a count's factors matter as much as its size.
void carry_to_more_ranks(Proposal& proposal, const TrialPricer& pricer) {
  if (proposal.ceiling_ranks <= proposal.call.ranks) return;
  const Bytes last = whole_elements(std::min(proposal.last_bytes, horizon_bytes));
  const Bytes first = std::min(last, whole_elements(std::max<Bytes>(1, proposal.first_bytes) + 7));
  for (const Rank ranks : std::set{proposal.call.ranks + 1, proposal.ceiling_ranks}) {
    TrialCall call = proposal.call;
    call.ranks = ranks;
    for (const Bytes bytes : sizes_between(first, last, pricer.problem_of(call))) {
      call.bytes = bytes;
      if (!is_sure_win(call, pricer)) return;
    }
  }
  proposal.last_ranks = proposal.ceiling_ranks;
}

Rule rule_of(const Proposal& proposal) {
  const std::string sizes =
      format_bytes(proposal.sizes.front()) +
      (proposal.sizes.size() > 1 ? " to " + format_bytes(proposal.sizes.back()) : "");
  const bool is_checked = proposal.gain != MeasuredGain{};
  return {.from_bytes = proposal.first_bytes,
          .choice = proposal.call.choice,
          .gain = proposal.gain.ratio,
          .gain_low = proposal.gain.low,
          .gain_high = proposal.gain.high,
          .evidence = is_checked
                          ? fmt::format("measured at {} on {} ranks", sizes, proposal.call.ranks)
                          : "not checked"};
}

}  // namespace

std::vector<Proposal> proposals_in(const SelectionTable& table, const TrialPricer& pricer) {
  const SelectOptions& selection = pricer.selection;
  std::vector<Proposal> proposals;
  for (const Block& block : table.blocks) {
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Rule& rule = block.rules[index];
      if (rule.choice.is_default()) continue;
      Proposal proposal{.call = {block.collective, block.from_ranks, 0, rule.choice},
                        .sizes = {0},
                        .floor_bytes = rule.from_bytes,
                        .ceiling_bytes = block.last_bytes(index).value_or(max_bytes),
                        .ceiling_ranks = block.to_ranks,
                        .last_ranks = block.from_ranks};
      if (block.collective != Collective::barrier) {
        proposal.first_bytes = std::max(rule.from_bytes, selection.smallest_bytes);
        proposal.last_bytes = std::min(proposal.ceiling_bytes, selection.largest_bytes);
        if (proposal.first_bytes > proposal.last_bytes) continue;
        const Bytes last = std::max(proposal.first_bytes, whole_elements(proposal.last_bytes));
        const std::set<Bytes> sizes =
            sizes_between(proposal.first_bytes, last, pricer.problem_of(proposal.call));
        proposal.sizes.assign(sizes.begin(), sizes.end());
      }
      proposals.push_back(std::move(proposal));
    }
  }
  return proposals;
}

void carry_on_evidence(Proposal& proposal, const TrialPricer& pricer) {
  if (proposal.call.collective != Collective::barrier) {
    carry_upwards(proposal, pricer);
    carry_downwards(proposal, pricer);
  }
  carry_to_more_ranks(proposal, pricer);
}

bool can_be_written(const Proposal& proposal, const Expressible& expressible) {
  const Collective collective = proposal.call.collective;
  return expressible.sizes_of_gather ||
         (collective != Collective::gather && collective != Collective::scatter) ||
         (proposal.first_bytes == 0 && proposal.last_bytes == max_bytes);
}

SelectionTable table_of(std::vector<Proposal> proposals, const SelectOptions& selection) {
  std::ranges::sort(proposals, {}, &Proposal::first_bytes);
  std::map<std::pair<Collective, Rank>, Block> blocks;
  for (const Proposal& proposal : proposals) {
    const Collective collective = proposal.call.collective;
    const auto add_to = [&](Rank from_ranks, Rank to_ranks) {
      Block& block =
          blocks
              .try_emplace(
                  {collective, from_ranks},
                  Block{collective, from_ranks, to_ranks, selection.ranks_per_node[0], {Rule{}}})
              .first->second;
      block.append(rule_of(proposal));
      if (collective != Collective::barrier && proposal.last_bytes < max_bytes)
        block.append({proposal.last_bytes + 1});
    };
    add_to(proposal.call.ranks, proposal.call.ranks);
    if (proposal.last_ranks > proposal.call.ranks)
      add_to(proposal.call.ranks + 1, proposal.last_ranks);
  }
  SelectionTable table{selection.job.library.value_or(Library{})};
  table.assumed = selection.assumed;
  for (auto& entry : blocks) table.blocks.push_back(std::move(entry.second));
  return table;
}

}  // namespace collcast
