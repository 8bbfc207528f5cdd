// Lists and other values that several options take.

#include "cli/options/options.hpp"
#include "collectives/forecast/sweep.hpp"

namespace collcast::cli {
namespace {

std::vector<std::int64_t> parse_series(const std::string& series) {
  std::vector<std::int64_t> values;
  for (const std::string& item : split(series, ',')) {
    const std::vector<std::string> ends = split(item, ':');
    const Bytes last = parse_bytes(ends.back());
    Bytes value = parse_bytes(ends.front());
    if (ends.size() > 2 || value > last)
      throw Error("\"" + item + "\" is not a range; write it like 8:64MiB");
    for (; value < last; value = std::max<Bytes>(1, 2 * value)) values.push_back(value);
    values.push_back(last);
    if (values.size() > max_sweep_points)
      throw Error("the list is longer than the limit of " + std::to_string(max_sweep_points));
  }
  return values;
}

}  // namespace

std::vector<Bytes> read_sizes(const Field& field) {
  if (field.json().is_string()) return field.parsed(parse_series);
  if (!field.json().is_array()) return {field.bytes()};
  if (field.json().empty() || field.json().size() > max_sweep_points) {
    field.fail("a list has from 1 to the limit of " + std::to_string(max_sweep_points) + " items");
  }
  std::vector<Bytes> sizes;
  for (const Field& item : field.items()) sizes.push_back(item.bytes());
  return sizes;
}

std::vector<Rank> read_counts(const Field& field) {
  if (field.json().is_number()) return {field.count()};
  std::vector<Rank> counts;
  for (const std::int64_t value : read_sizes(field)) {
    if (value < 1 || value > max_ranks)
      field.fail(std::to_string(value) + " is not from 1 to the limit of " +
                 std::to_string(max_ranks));
    counts.push_back(static_cast<Rank>(value));
  }
  return counts;
}

std::vector<Collective> read_collectives(const Field& field) {
  return field.parsed([](const std::string& names) {
    if (names == "all") return std::vector(all_collectives.begin(), all_collectives.end());
    std::vector<Collective> collectives;
    for (const std::string& name : split(names, ',')) {
      const auto collective = parse_named<Collective>(name);
      if (collective == Collective::pingpong)
        throw Error("pingpong is not a collective with algorithms");
      if (std::ranges::count(collectives, collective) == 0) collectives.push_back(collective);
    }
    return collectives;
  });
}

Premises read_premises(const Field& options) {
  const std::optional<Field> given = options.find("assume");
  if (!given) return {};
  const Premises premises = given->parsed([](const std::string& words) {
    Premises named;
    for (const std::string& word : split(words, ',')) {
      if (!word.empty()) named.insert(parse_named<Premise>(word));
    }
    return named;
  });
  std::optional<Op> op;
  options.read_named("op", op);
  if (op == Op::noncommutative && premises.contains(Premise::commutative))
    given->fail("commutative contradicts --op noncommutative; leave one of them out");
  return premises;
}

bool is_set(const Field& options, const std::string& toggle) {
  const std::optional<Field> field = options.find(toggle);
  return field && field->flag();
}

std::map<std::string, double> read_assignments(const Field& field,
                                               const std::vector<std::string>& keys) {
  std::map<std::string, double> values;
  for (const std::string& item : split(field.text(), ',')) {
    const std::vector<std::string> sides = split(item, '=');
    const double value = sides.size() == 2 ? to_number(sides[1]).value_or(-1) : -1;
    if (!(value >= 0 && value <= Field::largest_number))
      field.fail("\"" + item + "\" is not NAME=NUMBER with a number of at least 0");
    if (!keys.empty() && std::ranges::count(keys, sides[0]) == 0)
      field.fail("\"" + sides[0] + "\" is not one of " + join(keys, ", "));
    if (!values.emplace(sides[0], value).second) field.fail(sides[0] + " is given twice");
  }
  return values;
}

}  // namespace collcast::cli
