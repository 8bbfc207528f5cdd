#include "cli/report/report.hpp"

namespace collcast::cli {

std::string report_page(const Json& data) {
  // In a script element only `<` can end the text, and JSON may spell it as an escape.
  std::string json;
  for (const char letter : to_text(data, -1))
    json += letter == '<' ? std::string("\\u003c") : std::string(1, letter);
  std::string page(page_files().at("page/report.html"));
  std::string script;
  for (const auto& [name, text] : page_files()) {
    if (name.starts_with("page/") && name.ends_with(".js")) script += text;
  }
  // From the end, so that no marker is looked for in what has been put in.
  for (const auto& [marker, text] :
       std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"/*SCRIPT*/", script},
           {"/*DATA*/", json},
           {"/*CHARTS*/", page_files().at("chart.min.js")},
           {"/*STYLE*/", page_files().at("page/report.css")}}) {
    page.replace(page.find(marker), marker.size(), text);
  }
  return page;
}

}  // namespace collcast::cli
