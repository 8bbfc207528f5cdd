#pragma once

#include <map>

#include "models/files/json.hpp"

namespace collcast::cli {

/// The self-contained page. With null `data` it shows controls, and asks the server.
std::string report_page(const Json& data);

}  // namespace collcast::cli

namespace collcast {

/// The page's template, styles, scripts and plotting library, by file name.
const std::map<std::string_view, std::string_view>& page_files();

}  // namespace collcast
