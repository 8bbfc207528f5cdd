#include "collectives/algorithms/choice.hpp"

#include <tuple>

#include "collectives/algorithms/catalogue.hpp"

namespace collcast {
namespace {

auto compared_fields(const Choice& choice) {
  return std::tie(choice.algorithm, choice.segment_bytes, choice.fanout, choice.protocol,
                  choice.phases, choice.is_planned);
}

}  // namespace

std::strong_ordering Choice::operator<=>(const Choice& other) const {
  return compared_fields(*this) <=> compared_fields(other);
}

bool Choice::operator==(const Choice& other) const {
  return compared_fields(*this) == compared_fields(other);
}

Choice Choice::resolved(Collective collective, const Library& library) const {
  if (entry != nullptr && entry->collective == collective && entry->name == algorithm) return *this;
  Choice result = *this;
  result.entry = &require_algorithm(collective, algorithm, library);
  result.algorithm = result.entry->name;
  if (const std::size_t colon = algorithm.find(':'); colon != std::string::npos) {
    if (!result.entry->is(Algorithm::composed))
      throw Error(result.algorithm + " has no phases to name after a colon");
    result.phases = split(std::string_view(algorithm).substr(colon + 1), ':');
  }
  return result;
}

Problem Choice::applied_to(Problem problem) const {
  problem.segment_bytes = segment_bytes;
  problem.fanout = fanout;
  problem.protocol = protocol;
  if (!phases.empty()) problem.phase_algorithms = phases;
  return problem;
}

std::string Choice::name() const {
  return phases.empty() ? algorithm : algorithm + ":" + join(phases, ":");
}

std::string Choice::text() const {
  return name() + (segment_bytes > 0 ? ", segments of " + format_bytes(segment_bytes) : "") +
         (fanout ? ", fan-out " + std::to_string(*fanout) : "") +
         (protocol ? ", protocol " + name_of(*protocol) : "");
}

Choice choice_of(const Algorithm& entry, Bytes segment_bytes, std::optional<int> fanout) {
  return {
      .algorithm = entry.name, .segment_bytes = segment_bytes, .fanout = fanout, .entry = &entry};
}

Choice resolve_choice(const Problem& problem, std::string_view name) {
  return Choice{std::string(name), problem.segment_bytes, problem.fanout, problem.protocol}
      .resolved(problem.collective, problem.library);
}

std::vector<Choice> variants_of(const Algorithm& entry) {
  std::vector<Bytes> segments = {0};
  if (entry.is(Algorithm::segments))
    segments.insert(segments.end(), {8 * kibibyte, 32 * kibibyte, 256 * kibibyte});
  std::vector<Choice> choices;
  for (const Bytes segment_bytes : segments) {
    if (entry.fanouts.empty()) choices.push_back(choice_of(entry, segment_bytes));
    for (const int fanout : entry.fanouts)
      choices.push_back(choice_of(entry, segment_bytes, fanout));
  }
  return choices;
}

Schedule build_schedule(const Problem& problem, const Choice& choice) {
  const Choice known = choice.resolved(problem.collective, problem.library);
  Problem detailed = known.applied_to(problem);
  detailed.check();
  if (const auto objection = known.entry->objection_to(detailed)) throw Error(*objection);
  const bool signals =
      problem.collective == Collective::barrier || problem.collective == Collective::pingpong;
  if (problem.count == 0 && !signals) return Schedule{detailed}.named(known.algorithm);
  return build_part(std::move(detailed), *known.entry);
}

Schedule build_schedule(const Problem& problem, std::string_view algorithm) {
  return build_schedule(problem, resolve_choice(problem, algorithm));
}

}  // namespace collcast
