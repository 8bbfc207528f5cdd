#include <fmt/format.h>

#include "collectives/tables/format.hpp"
#include "collectives/tables/premises.hpp"
#include "models/files/json.hpp"

namespace collcast {
namespace {

/// One object for each rule.
Json rows_of(const SelectionTable& table) {
  const auto rounded = [](double gain) { return std::round(gain * 1000) / 1000; };
  Json rows = Json::array();
  for (const Block& block : table.blocks) {
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Rule& rule = block.rules[index];
      rows.push_back(
          {{"collective", (block.is_nonblocking ? "i" : "") + name_of(block.collective)},
           {"from_ranks", block.from_ranks},
           {"to_ranks", block.to_ranks},
           {"ranks_per_node", block.ranks_per_node},
           {"from_bytes", rule.from_bytes},
           {"to_bytes", or_null(block.last_bytes(index))},
           {"algorithm", rule.choice.name()},
           {"segment_bytes", rule.choice.segment_bytes},
           {"fanout", or_null(rule.choice.fanout)},
           {"gain", rounded(rule.gain)},
           {"gain_low", rounded(rule.gain_low)},
           {"gain_high", rounded(rule.gain_high)},
           {"evidence", rule.evidence},
           {"protocol", rule.choice.protocol ? Json(name_of(*rule.choice.protocol)) : Json()},
           {"assumes", premise_words(premises_of_rule(table, block, rule))}});
    }
  }
  return rows;
}

template <TableFormat format>
Format plain_format() {
  return {.expressible = {.any_algorithm = true, .offload = true},
          .by_ranks_per_node = true,
          .write = [](const SelectionTable& table, const ExportOptions&) {
            return write_plain(table, format);
          }};
}

}  // namespace

Format formats::csv_format() { return plain_format<TableFormat::csv>(); }
Format formats::json_format() { return plain_format<TableFormat::json>(); }
Format formats::markdown_format() { return plain_format<TableFormat::markdown>(); }

ExportedTable write_plain(const SelectionTable& table, TableFormat format) {
  const Json rows = rows_of(table);
  if (format == TableFormat::json)
    return {to_text({{"library", table.library.text()},
                     {"expected_gain", table.gain},
                     {"assumes", premise_words(table.assumed | premises_of_table(table))},
                     {"rules", rows}})};
  std::string text;
  const auto add_line = [&](const std::vector<std::string>& cells) {
    text +=
        format == TableFormat::csv ? join(cells, ",") + "\n" : "| " + join(cells, " | ") + " |\n";
  };
  for (const Json& row : rows) {
    std::vector<std::string> keys;
    std::vector<std::string> cells;
    for (const auto& [key, value] : row.items()) {
      keys.push_back(key);
      cells.push_back(value.is_null()     ? ""
                      : value.is_string() ? value.get<std::string>()
                                          : value.dump());
      // All text is our own, so a comma is the only thing that can need quotes.
      if (format == TableFormat::csv && cells.back().find(',') != std::string::npos)
        cells.back() = '"' + cells.back() + '"';
    }
    if (text.empty()) {
      add_line(keys);
      if (format == TableFormat::markdown) add_line(std::vector<std::string>(keys.size(), "---"));
    }
    add_line(cells);
  }
  return {text};
}

}  // namespace collcast
