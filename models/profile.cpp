#include "models/profile.hpp"

#include <algorithm>
#include <cctype>
#include <locale>
#include <sstream>

#include "models/error.hpp"

namespace collcast {
namespace {

/// Without quotes, separators or anything that begins a spreadsheet's formula.
std::string plain_cell(std::string text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(" .:-_'").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  std::ranges::replace(text, '\t', ' ');
  std::erase_if(text, [&](char letter) { return !is_plain(letter); });
  return text.erase(0, text.find_first_not_of(" -"));
}

std::string number_cell(std::optional<double> value, int digits) {
  std::ostringstream out;
  // A program that has collcast inside it may have asked for decimal commas.
  out.imbue(std::locale::classic());
  out.precision(digits);
  if (value) out << *value;
  return out.str();
}

}  // namespace

double ProfileEntry::network_s(double call_us) const {
  if (span_s) return *span_s;
  if (time_s && wait_s) return std::max(0.0, *time_s - *wait_s);
  const double modelled_s = calls ? *calls * call_us / 1e6 : time_s.value_or(0);
  return std::min(modelled_s, time_s.value_or(modelled_s));
}

Premises Profile::premises_seen(Collective collective) const {
  using enum Collective;
  if (is_partial == true) return {};
  if (is_reduction(collective)) {
    // Libraries build the other reductions from Reduce, and those that have no model from any.
    const bool keeps_order = std::ranges::count(unmodelled, false, &UnmodelledCall::commutes) > 0 ||
                             std::ranges::any_of(entries, [&](const ProfileEntry& entry) {
                               return is_reduction(entry.collective) &&
                                      entry.op.value_or(Op::noncommutative) == Op::noncommutative &&
                                      (entry.collective == collective || collective == reduce);
                             });
    return keeps_order ? Premises{} : Premises{Premise::commutative};
  }
  // They build Allgather from Gather and Bcast, and a call between groups from calls within each.
  const bool is_mixed =
      !is_partial.has_value() || mixed_datatypes.contains(collective) ||
      (mixed_datatypes.contains(allgather) && (collective == gather || collective == bcast)) ||
      std::ranges::count(unmodelled, between_groups_row, &UnmodelledCall::name) > 0;
  return is_mixed ? Premises{} : Premises{Premise::same_datatypes};
}

void Profile::require_within_limit() const {
  if (entries.size() > max_profile_entries)
    throw InputError({source}, "the profile has more entries than the limit of " +
                                   std::to_string(max_profile_entries));
}

std::string profile_to_csv(const Profile& profile, Rank job_ranks, Rank ranks_per_node) {
  constexpr int time_digits = 6;
  constexpr int count_digits = 15;
  std::string text =
      "collective,bytes,ranks,ranks_per_node,time_s,calls,wait_s,span_s,datatype,op,commutes,"
      "placement,total_s,library,host,warning,same_datatypes,partial,groups\n";
  const auto yes_or_no = [](std::optional<bool> answer) {
    return !answer ? "" : *answer ? "yes" : "no";
  };
  std::size_t rows = 0;
  const auto add_row = [&](const std::string& name, const ProfileEntry& entry,
                           std::optional<bool> same_datatypes = std::nullopt) {
    text += join({plain_cell(name), std::to_string(entry.bytes), std::to_string(entry.ranks),
                  std::to_string(entry.ranks_per_node), number_cell(entry.time_s, time_digits),
                  number_cell(entry.calls, count_digits), number_cell(entry.wait_s, time_digits),
                  number_cell(entry.span_s, time_digits), plain_cell(entry.datatype),
                  entry.op ? name_of(*entry.op) : "",
                  entry.op ? yes_or_no(entry.op != Op::noncommutative) : "",
                  name_of(entry.placement), number_cell(profile.total_s, time_digits),
                  plain_cell(profile.library), plain_cell(profile.host),
                  rows < profile.warnings.size() ? plain_cell(profile.warnings[rows]) : "",
                  yes_or_no(same_datatypes), yes_or_no(profile.is_partial),
                  entry.groups ? std::to_string(*entry.groups) : ""},
                 ",") +
            "\n";
    ++rows;
  };
  std::vector<ProfileEntry> entries = profile.entries;
  std::ranges::stable_sort(entries, std::greater<>(), &ProfileEntry::time_s);
  for (const ProfileEntry& entry : entries)
    add_row(name_of(entry.collective), entry, !profile.mixed_datatypes.contains(entry.collective));
  for (const UnmodelledCall& call : profile.unmodelled) {
    add_row(call.name, {.ranks = job_ranks,
                        .ranks_per_node = ranks_per_node,
                        .calls = call.calls,
                        .time_s = call.time_s,
                        .op = call.commutes ? std::nullopt : std::optional(Op::noncommutative)});
  }
  return text;
}

}  // namespace collcast
