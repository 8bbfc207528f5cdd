#include "cli/output/csv_table.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "models/files/csv.hpp"

namespace collcast::cli {
namespace {

using NamedCells = std::vector<std::pair<std::string, std::string>>;

std::string plain_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_null() ? "" : std::string(trim(to_text(value, -1)));
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a reply.
void flatten_into(NamedCells& cells, const std::string& prefix, const Json& object) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_object()) {
      flatten_into(cells, prefix + key + ".", value);
      continue;
    }
    std::vector<std::string> parts;
    // One value is a range of one.
    for (const Json& part : value) parts.push_back(plain_text(part));
    cells.emplace_back(prefix + key, csv_cell(join(parts, "; ")));
  }
}

}  // namespace

std::string rows_to_csv(const Json& rows) {
  std::vector<std::string> columns;
  for (const Json& row : rows) {
    NamedCells cells;
    flatten_into(cells, "", row);
    for (const auto& cell : cells) add_once(columns, cell.first);
  }
  std::vector<std::string> line(columns.size());
  std::ranges::transform(columns, line.begin(), csv_cell);
  std::string text = columns.empty() ? "" : join(line, ",") + "\n";
  for (const Json& row : rows) {
    NamedCells cells;
    flatten_into(cells, "", row);
    line.assign(columns.size(), "");
    for (auto& [column, cell] : cells)
      line[std::ranges::find(columns, column) - columns.begin()] = std::move(cell);
    text += join(line, ",") + "\n";
  }
  return text;
}

}  // namespace collcast::cli
